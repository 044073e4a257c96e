# EuclidEmulator2 in place of Halofit, as in Sec. VI.4 and Fig. 13 of Xu et al. 2025: the prior is
# narrowed to the emulator's range, and Q1 has the wide prior. For the run to compare it with, set
# nonlinear: halofit.
extends: des-y3-planck-pr4
title: DES Y3 x Planck PR4, in the range of EuclidEmulator2

nonlinear: euclid_emulator2

baryons:
  prior: wide

parameters:
  Omega_m: {fiducial: 0.3, flat: [0.24, 0.40]}
  Omega_b: {fiducial: 0.048, flat: [0.04, 0.06]}
  H0: {fiducial: 67.32, flat: [61, 73]}
  As_1e9: {fiducial: 2.1, flat: [1.7, 2.5]}
  n_s: {fiducial: 0.96605, flat: [0.92, 1.00]}
