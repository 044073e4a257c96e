# A simulated survey like DES Y3 x Planck. It needs no files. The data are the model at the
# fiducial values, without noise.
title: Demo, a simulated DES-like x Planck-like survey

survey:
  sources: {gaussians: [[0.35, 0.12], [0.6, 0.17], [0.95, 0.25]]}  # mean and sd of each n(z)
  lenses: {gaussians: [[0.3, 0.07], [0.5, 0.07], [0.7, 0.07]]}
  angles: {min_arcmin: 2.5, max_arcmin: 250, bins: 12}
  cmb_map: {beam_fwhm_arcmin: 7, l_min: 8, l_max: 2048}
  cmb_bands: {limits: [[8, 40], [41, 100], [101, 180], [181, 280], [281, 400]]}

data:
  simulate: {}

cuts:
  scales:
    - {probe: gamma_t, unit: mpc_h, min: 6}
    - {probe: w, unit: mpc_h, min: 8}
    - {probe: w_gk, unit: mpc_h, min: 6}
    - {probe: w_sk, unit: arcmin, min: 14}

covariance:
  footprint: {area_deg2: 4000}
  shape_noise_per_component: [0.26, 0.26, 0.26]
  source_density_per_arcmin2: [2, 2, 2]
  lens_density_per_arcmin2: [0.15, 0.15, 0.15]
  cmb:
    f_sky: 0.67
    noise: {white_level: 2e-7, knee: 400}

baryons:  # one PC from the SP(k) library, under the baryon-fraction prior
  fiducial: {Q1: 0.028}  # near that prior's centre

omega_b_h2_range: [0.005, 0.04]

parameters:
  Omega_m: {fiducial: 0.3, flat: [0.1, 0.9]}
  Omega_b: {fiducial: 0.048, flat: [0.03, 0.07]}
  H0: {fiducial: 69, flat: [55, 91]}
  As_1e9: {fiducial: 2.1, flat: [0.5, 5.0]}
  n_s: {fiducial: 0.97, flat: [0.87, 1.07]}
  mnu: 0.06
  A_IA: {fiducial: 0.5, flat: [-5, 5]}
  dz_source_1: {gaussian: [0, 0.015]}
  dz_source_2: {gaussian: [0, 0.015]}
  dz_source_3: {gaussian: [0, 0.015]}
  m_1: {gaussian: [0, 0.008]}
  m_2: {gaussian: [0, 0.008]}
  m_3: {gaussian: [0, 0.008]}
  dz_lens_1: {gaussian: [0, 0.007]}
  dz_lens_2: {gaussian: [0, 0.007]}
  dz_lens_3: {gaussian: [0, 0.007]}
  bias_1: {fiducial: 1.5, flat: [0.8, 3.0]}
  bias_2: {fiducial: 1.7, flat: [0.8, 3.0]}
  bias_3: {fiducial: 1.9, flat: [0.8, 3.0]}
  magnification_1: 0.4
  magnification_2: 0.4
  magnification_3: 1.8
