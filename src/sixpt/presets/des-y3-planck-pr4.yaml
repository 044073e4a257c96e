# The baseline analysis of Xu et al. 2025 (arXiv:2510.25596).
title: DES Y3 x Planck PR4
blind: false

survey:
  sources: {file: "data:des-y3-planck-pr4/nz_source_Y3_unblinded_02_26_21.txt", z_is: lower_edge}
  lenses: {file: "data:des-y3-planck-pr4/nz_maglim_Y3_unblinded_02_26_21.txt", z_is: lower_edge}
  angles: {min_arcmin: 0.25, max_arcmin: 250, bins: 30}
  cmb_map:
    beam_fwhm_arcmin: 7
    l_min: 8
    l_max: 2048
    pixel_window: data:des-y3-planck-pr4/cmb_data/HPIX1024_pixwin.txt
  cmb_bands:
    limits: data:des-y3-planck-pr4/cmb_data/dr4_consext8_CMBmarged/bin_definition.txt
    windows: data:des-y3-planck-pr4/cmb_data/dr4_consext8_CMBmarged/binning_matrix_with_correction_table.txt
    covariance_windows: data:des-y3-planck-pr4/cmb_data/dr4_consext8_CMBmarged/binning_matrix_table_extended.txt
    offsets: data:des-y3-planck-pr4/cmb_data/dr4_consext8_CMBmarged/Ckk_bandpower_offset.txt

data:
  vector: data:des-y3-planck-pr4/DESY3xPlanckPR4_6x2pt_Maglim_baseline_archive.realdata

cuts:
  mask: data:des-y3-planck-pr4/DESY3xPlanckR4_6x2pt_Maglim_baseline_archive.mask

covariance:
  footprint:
    area_deg2: 4143.2
    spectrum: data:des-y3-planck-pr4/Cl_footprint_DES_y3_03_31_30.txt
  shape_noise_per_component: [0.2435, 0.2622, 0.2589, 0.3097]  # the paper misprints the last
  source_density_per_arcmin2: [1.4756, 1.4794, 1.4837, 1.4612]
  lens_density_per_arcmin2: [0.1499, 0.1072, 0.1091, 0.1458, 0.1062, 0.1002]
  cmb:
    f_sky: 0.6706
    noise: {file: "data:des-y3-planck-pr4/PR4_lens_nlkk_filt.txt", undo_filter: [2500, 6]}
  simulated_blocks:
    - probe: c_kk
      file: data:des-y3-planck-pr4/cmb_data/dr4_consext8_CMBmarged/Ckk_bandpower_covariance.txt
      simulations: 480
  point_mass: data:des-y3-planck-pr4/U_PMmarg_DESY3_Maglim_baseline_archive
  at: {  # Sec. IV.1.2
    Omega_m: 0.318, sigma8: 0.744, n_s: 0.871, Omega_b: 0.040, H0: 67.8, mnu: 0.06, A_IA: 0,
    dz_source_1: 0, dz_source_2: 0, dz_source_3: 0, dz_source_4: 0, m_1: 0, m_2: 0, m_3: 0, m_4: 0,
    dz_lens_1: -0.009, dz_lens_2: -0.035, dz_lens_3: -0.005, dz_lens_4: -0.007,
    stretch_lens_1: 0.975, stretch_lens_2: 1.306, stretch_lens_3: 0.870, stretch_lens_4: 0.918,
    bias_1: 1.448, bias_2: 1.666, bias_3: 1.860, bias_4: 1.756, bias_5: 1.924, bias_6: 1.865,
    magnification_1: 0.43, magnification_2: 0.30, magnification_3: 1.75, magnification_4: 1.94,
    magnification_5: 1.56, magnification_6: 2.96}

projection:
  non_limber: [lens-lens]  # with redshift-space distortions; the other probes are Limber

baryons:
  pcs: data:des-y3-planck-pr4/DESY3xPLKR4_6x2pt_antilles_baseline_archive.pca
  relation: {q_b: 0.0042, q_p: 0.36, log_y_mean: -0.285, log_y_sd: 0.082}

omega_b_h2_range: [0.005, 0.04]

parameters:  # Table 2
  Omega_m: {fiducial: 0.3, flat: [0.1, 0.9]}
  Omega_b: {fiducial: 0.04, flat: [0.03, 0.07]}
  H0: {fiducial: 67.32, flat: [55, 91]}
  As_1e9: {fiducial: 2.1, flat: [0.5, 5.0]}
  n_s: {fiducial: 0.96605, flat: [0.87, 1.07]}
  mnu: {fiducial: 0.06, flat: [0.0558, 0.12]}
  A_IA: {fiducial: -0.7, flat: [-5, 5]}
  eta_IA: {fiducial: -1.7, flat: [-5, 5]}
  dz_source_1: {gaussian: [0, 0.018]}
  dz_source_2: {gaussian: [0, 0.015]}
  dz_source_3: {gaussian: [0, 0.011]}
  dz_source_4: {gaussian: [0, 0.017]}
  m_1: {gaussian: [-0.0063, 0.009]}
  m_2: {gaussian: [-0.0198, 0.008]}
  m_3: {gaussian: [-0.0241, 0.008]}
  m_4: {gaussian: [-0.0369, 0.008]}
  dz_lens_1: {gaussian: [-0.009, 0.007]}
  dz_lens_2: {gaussian: [-0.035, 0.011]}
  dz_lens_3: {gaussian: [-0.005, 0.006]}
  dz_lens_4: {gaussian: [-0.007, 0.006]}
  stretch_lens_1: {gaussian: [0.975, 0.06]}
  stretch_lens_2: {gaussian: [1.306, 0.09]}
  stretch_lens_3: {gaussian: [0.870, 0.05]}
  stretch_lens_4: {gaussian: [0.918, 0.05]}
  bias_1: {fiducial: 1.5, flat: [0.8, 3.0]}
  bias_2: {fiducial: 1.8, flat: [0.8, 3.0]}
  bias_3: {fiducial: 1.8, flat: [0.8, 3.0]}
  bias_4: {fiducial: 1.9, flat: [0.8, 3.0]}
  magnification_1: 0.43
  magnification_2: 0.30
  magnification_3: 1.75
  magnification_4: 1.94
