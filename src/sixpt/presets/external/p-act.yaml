# ACT DR6 with the larger scales of Planck 2018 (Louis et al. 2025, arXiv:2503.14452). Both are
# the "lite" band powers, from which the foregrounds have been marginalised.
parameters:
  tau: {gaussian: [0.0566, 0.0058]}  # stands for the low-multipole EE data
  A_cmb: {gaussian: [1, 0.003]}
  P_act: {flat: [0.9, 1.1]}
cmb:
  ACT DR6:
    format: flat_bands
    values: data:act-dr6-lite/ACT_DR6_CMB_only_bdp.txt
    covariance: data:act-dr6-lite/ACT_DR6_CMB_only_cov.txt
    bins: data:act-dr6-lite/BIN_ACTPOL_50_4_SC_large_bin_at_low_ell
    ell_range: [576, 6325]
    calibration: {A_cmb: [2, 2, 2], P_act: [0, 1, 2]}  # the powers that divide TT, TE and EE
  Planck 2018:
    format: weighted_bands
    values: data:planck-2018-lite/2018/planck_lite_2018_v22.dat
    covariance: data:planck-2018-lite/2018/planck_lite_2018_v22_cov.npz
    weights: data:planck-2018-lite/2018/planck_lite_2018_v22_weights.dat
    ell_max: {TT: 1000, TE: 600, EE: 600}
    calibration: {A_cmb: [2, 2, 2]}
  Planck 2018 low-l TT:
    format: weighted_bands
    values: data:planck-2018-lite/2018_low_ell/planck_lite_2018_v22.dat
    covariance: data:planck-2018-lite/2018_low_ell/planck_lite_2018_v22_cov.npz
    weights: data:planck-2018-lite/2018_low_ell/planck_lite_2018_v22_weights.dat
    ell_max: {TT: 29}
    calibration: {A_cmb: [2, 2, 2]}
