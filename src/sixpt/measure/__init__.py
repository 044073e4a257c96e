"""From catalogues and maps to correlation functions, PSF statistics and mocks."""
