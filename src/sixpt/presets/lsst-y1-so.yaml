# A forecast for LSST Year 1 x Simons Observatory lensing, in band powers. It needs no files. The
# data are the model at the fiducial values, without noise. The galaxy samples follow the LSST DESC
# Science Requirements Document (arXiv:1809.01669); the lensing noise is a rough stand-in for SO's.
title: LSST Y1 x Simons Observatory, a forecast

survey:
  sources: {smail: {z0: 0.13, alpha: 0.78, sigma_z: 0.05, bins: 5}}
  lenses: {smail: {z0: 0.26, alpha: 0.94, sigma_z: 0.03, edges: [0.2, 0.4, 0.6, 0.8, 1.0, 1.2]}}
  multipoles: {min: 20, max: 3000, bins: 15}
  cmb_bands:
    limits: [[30, 59], [60, 99], [100, 159], [160, 249], [250, 379], [380, 559], [560, 799],
             [800, 1099], [1100, 1499], [1500, 2000]]

data:
  simulate: {}

cuts:
  scales:  # linear bias, to the Science Requirements Document's k
    - {probe: c_gg, unit: k_h_mpc, max: 0.3}
    - {probe: c_gs, unit: k_h_mpc, max: 0.3}
    - {probe: c_gk, unit: k_h_mpc, max: 0.3}

covariance:
  footprint: {area_deg2: 12300}
  shape_noise_per_component: [0.26, 0.26, 0.26, 0.26, 0.26]
  source_density_per_arcmin2: [2, 2, 2, 2, 2]
  lens_density_per_arcmin2: [2.25, 3.1, 3.07, 2.6, 2.0]  # of 18 at all redshifts
  cmb:
    f_sky: 0.4
    noise: {white_level: 6e-8, knee: 600}

baryons:
  library: spk
  components: 2
  prior: wide

omega_b_h2_range: [0.005, 0.04]

parameters:
  Omega_m: {fiducial: 0.3156, flat: [0.1, 0.6]}
  Omega_b: {fiducial: 0.0492, flat: [0.03, 0.07]}
  H0: {fiducial: 67.27, flat: [55, 91]}
  As_1e9: {fiducial: 2.2, flat: [0.5, 5.0]}
  n_s: {fiducial: 0.9645, flat: [0.87, 1.07]}
  mnu: 0.06
  A_IA: {fiducial: 0.5, flat: [-5, 5]}
  eta_IA: {fiducial: 0, flat: [-5, 5]}
  dz_source_1: {gaussian: [0, 0.0025]}  # 0.002 (1 + z)
  dz_source_2: {gaussian: [0, 0.0029]}
  dz_source_3: {gaussian: [0, 0.0033]}
  dz_source_4: {gaussian: [0, 0.0038]}
  dz_source_5: {gaussian: [0, 0.0051]}
  m_1: {gaussian: [0, 0.013]}
  m_2: {gaussian: [0, 0.013]}
  m_3: {gaussian: [0, 0.013]}
  m_4: {gaussian: [0, 0.013]}
  m_5: {gaussian: [0, 0.013]}
  dz_lens_1: {gaussian: [0, 0.0066]}  # 0.005 (1 + z)
  dz_lens_2: {gaussian: [0, 0.0075]}
  dz_lens_3: {gaussian: [0, 0.0085]}
  dz_lens_4: {gaussian: [0, 0.0095]}
  dz_lens_5: {gaussian: [0, 0.0105]}
  bias_1: {fiducial: 1.24, flat: [0.8, 3.0]}  # 1.05 / D(z)
  bias_2: {fiducial: 1.37, flat: [0.8, 3.0]}
  bias_3: {fiducial: 1.51, flat: [0.8, 3.0]}
  bias_4: {fiducial: 1.65, flat: [0.8, 3.0]}
  bias_5: {fiducial: 1.80, flat: [0.8, 3.0]}
