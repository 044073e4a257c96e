# Few galaxies with little shape noise: quick to count, and as informative as a denser survey.
survey:
  sources: {gaussians: [[0.6, 0.17], [1.0, 0.25]]}
  lenses: {gaussians: [[0.4, 0.08], [0.6, 0.08]]}
  angles: {min_arcmin: 50, max_arcmin: 180, bins: 3}
  cmb_map: {beam_fwhm_arcmin: 30, l_min: 8, l_max: 380}
  cmb_bands: {limits: [[8, 60], [61, 150], [151, 300]]}
data:
  simulate: {}
covariance:
  footprint: {area_deg2: 5000}
  shape_noise_per_component: [0.01, 0.01]
  source_density_per_arcmin2: [0.001, 0.001]
  lens_density_per_arcmin2: [0.001, 0.001]
  cmb: {f_sky: 0.67, noise: {white_level: 5e-8}}
parameters:
  Omega_m: {fiducial: 0.3, flat: [0.1, 0.6]}
  As_1e9: {fiducial: 2.1, flat: [0.5, 5]}
  bias_1: {fiducial: 1.6, flat: [0.8, 3]}
  bias_2: {fiducial: 1.9, flat: [0.8, 3]}
  Omega_b: 0.048
  H0: 69
  n_s: 0.97
  mnu: 0.06
  A_IA: 0.5
  magnification_2: 1.0
