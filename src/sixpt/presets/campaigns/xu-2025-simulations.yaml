# The simulated analyses of Xu et al. 2025 (arXiv:2510.25596), Sec. V.2.
title: Simulated DES Y3 x Planck PR4 analyses
config: des-y3-planck-pr4

emulators:
  baseline: {set: {baryons.prior: wide}}

simulations:
  emulator: baseline
  truths:
    baryons:
      Eagle: Eagle
      Illustris: Illustris
      # SP(k) in place of three ANTILLES simulations: log Y_b = -0.285, and 2 x 0.076 either side.
      strong: spk:0.366
      mean: spk:0.519
      weak: spk:0.736
    psf:
      PSF:
        rho: data:des-y3-psf/rho__JK_Y3_1.fits
        tau:
          - data:des-y3-psf/tau__JK_Y3_tomobin_1.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_2.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_3.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_4.fits
        add: plus_2_sigma
    nonlinear: {EE2: euclid_emulator2}
  choices:
    wide: {set: {baryons.prior: wide}}  # Fig. 7
    recentred: {recentre_prior: true}  # Fig. 8
