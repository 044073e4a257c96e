"""Physical constants and the fixed conventions of the cosmological model."""

HUBBLE_DISTANCE = 2997.92458  # c / H0 [Mpc/h]
CRITICAL_DENSITY = 2.77536627e11  # [h^2 Msun / Mpc^3]
CMB_TEMPERATURE = 2.7255  # [K]
PHOTON_DENSITY = 2.4729753e-5  # Omega_gamma h^2 at that temperature
N_EFF = 3.046
NEUTRINO_DENSITY_PER_EV = (N_EFF / 3) ** 0.75 / 94.0708  # Omega_nu h^2 per eV of summed mass
PIVOT_WAVENUMBER = 0.05  # [1/Mpc]
GROWTH_WAVENUMBER = 5e-4  # where D(z) is defined [1/Mpc]
Z_LAST_SCATTERING = 1090.0
