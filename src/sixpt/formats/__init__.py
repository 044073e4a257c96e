"""Reading and writing other codes' files, and the download registry."""
