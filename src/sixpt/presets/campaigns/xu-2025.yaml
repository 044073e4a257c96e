# Xu et al. 2025 (arXiv:2510.25596), as `sixpt reproduce` runs it. A published entry is a value, or
# [value, sd], or [value, upper error, lower error].
extends: xu-2025-simulations
title: "DES Y3 x Planck PR4: sixpt beside Xu et al. 2025"
text:
  - "Differences are sixpt's value less the paper's, in the paper's sigma where it gives one."
  - "Other inputs: the covariance is sixpt's own, and lacks the paper's term for clustering
    systematics. The published PCs are used, but SP(k) stands in for ANTILLES wherever a simulation
    itself is needed: in simulated data, and in the shape of the suppression. P-ACT takes
    tau = 0.0566 ± 0.0058 in place of the low-multipole EE likelihood, and Recfast in place of
    CosmoRec. The PSF statistics are DES's working files, not the paper's own measurement."
  - "Other model: sixpt applies the spin-2 factor once, integrates CMB lensing to last scattering,
    and keeps the whole last n(z) bin. Together these are delta chi2 = 0.3."
  - "Not reproduced, for lack of the inputs: the data vector and Table 1's p-values (catalogues and
    maps); Eq. 7's coefficients and the ANTILLES points of Figs. 1 to 3; Fig. 1's BACCO and CosmicEmu
    curves; the other teams' chains in Figs. 10, 12 and 17, and the 0.68 sigma from one of them; and
    Fig. 16's other results. Fig. 4 is a diagram."

emulators:
  small-scales:
    samples: 30000  # enough near the posterior, where it is used
    set: &small-scales
      cuts.mask: data:des-y3-planck-pr4/xi_DESY3xPLKR4_6x2pt_Maglim_baseline_Ntheta30_emucons.mask
      baryons: {components: 2, prior: wide}
      data: {simulate: {}}

runs:
  6x2pt:
    label: 6x2pt, Y_b prior
    published: {S8: [0.8073, 0.0094], Omega_m: [0.292, 0.018], sigma8: [0.820, 0.025]}
  6x2pt-wide:
    label: 6x2pt
    set: &wide {baryons.prior: wide}
    published:
      {S8: [0.805, 0.012], Omega_m: [0.293, 0.018], sigma8: [0.816, 0.028], Q1: [0.025, 0.024, 0.029]}
  3x2pt:
    label: 3x2pt, Y_b prior
    set: {probes: 3x2pt}
    published: {S8: [0.800, 0.012], Omega_m: [0.302, 0.024], sigma8: [0.799, 0.035, 0.041]}
  3x2pt-wide:
    label: 3x2pt
    set: {<<: *wide, probes: 3x2pt}
    published:
      S8: [0.793, 0.016]
      Omega_m: [0.310, 0.027, 0.030]
      sigma8: [0.782, 0.043]
      Q1: [0.015, 0.027, 0.032]
  c3x2pt:
    label: c3x2pt, Y_b prior
    set: {probes: c3x2pt}
    published: {S8: [0.822, 0.029], Omega_m: [0.308, 0.035, 0.044], sigma8: [0.815, 0.038, 0.042]}
  c3x2pt-wide:
    label: c3x2pt
    set: {<<: *wide, probes: c3x2pt}
    published: {S8: [0.822, 0.032], Omega_m: [0.307, 0.038, 0.044], sigma8: [0.816, 0.038, 0.043]}
  shear:
    label: shear, Y_b prior
    set: {probes: shear}
    published: {S8: [0.787, 0.020, 0.014], Omega_m: [0.255, 0.037, 0.054], sigma8: [0.863, 0.073]}
  shear-wide:
    label: shear
    set: {<<: *wide, probes: shear}
    published: {S8: [0.786, 0.022, 0.018], Omega_m: [0.256, 0.038, 0.056], sigma8: [0.860, 0.076]}
  6x2pt+P1:
    label: 6x2pt + P1, Y_b prior
    set: &P1 {external: [p-act]}
    published: {S8: [0.8134, 0.0079], Omega_m: [0.3057, 0.0054], sigma8: [0.8058, 0.0069]}
  6x2pt+P1-wide:
    label: 6x2pt + P1
    set: {<<: [*wide, *P1]}
    published:
      {S8: [0.8143, 0.0086], Omega_m: [0.3061, 0.0055], sigma8: [0.8063, 0.0069], Q1: [0.043, 0.016]}
  6x2pt+P2:
    label: 6x2pt + P2, Y_b prior
    set: &P2 {external: [desi-dr2-bao-bbn]}
    published: {S8: [0.8086, 0.0091], Omega_m: [0.3000, 0.0064], sigma8: [0.809, 0.012]}
  6x2pt+P2-wide:
    label: 6x2pt + P2
    set: {<<: [*wide, *P2]}
    published:
      {S8: [0.806, 0.012], Omega_m: [0.3001, 0.0069], sigma8: [0.806, 0.016], Q1: [0.028, 0.023]}
  6x2pt+P1+P2:
    label: 6x2pt + P1 + P2, Y_b prior
    set: &both {external: [p-act, desi-dr2-bao-bbn]}
    published: {S8: [0.8079, 0.0073], Omega_m: [0.2995, 0.0034], sigma8: [0.8087, 0.0064]}
  6x2pt+P1+P2-wide:
    label: 6x2pt + P1 + P2
    set: {<<: [*wide, *both]}
    published:
      {S8: [0.8088, 0.0074], Omega_m: [0.2996, 0.0033], sigma8: [0.8093, 0.0067], Q1: [0.038, 0.016]}

  P1:
    label: P1 (P-ACT)
    set: {<<: *P1, probes: none, parameters.mnu: 0.06}
    published: {S8: [0.830, 0.014]}
  P2:
    label: P2 (DESI BAO + BBN)
    set: {<<: *P2, probes: none}
    published: {Omega_m: [0.2977, 0.0086], H0: [68.51, 0.58]}
  erosita:
    label: 6x2pt, eROSITA's Y_b
    set: {baryons.relation.log_y_mean: -0.333}  # the paper's shift of -0.048
    published: {S8: [0.8099, 0.0096]}

  y3-cut:
    label: Y3 cut
    set:
      <<: *wide
      cuts.mask: &y3-cut data:des-y3-planck-pr4/xi_DESY3xPLKR4_6x2pt_Maglim_baseline_Ntheta30_Y3aggr.mask
  y3-cut-no-baryons:
    label: Y3 cut, Q1 = 0
    set: &no-baryons {cuts.mask: *y3-cut, baryons: null}
  tatt:
    label: TATT
    set: {<<: *wide, intrinsic_alignment: tatt}
  y3-cut-no-baryons-tatt:
    label: Y3 cut, Q1 = 0, TATT
    set: {<<: *no-baryons, intrinsic_alignment: tatt}
  psf-subtracted:
    label: PSF subtracted
    set:
      <<: *wide
      data.psf:
        rho: data:des-y3-psf/rho__JK_Y3_1.fits
        tau:
          - data:des-y3-psf/tau__JK_Y3_tomobin_1.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_2.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_3.fits
          - data:des-y3-psf/tau__JK_Y3_tomobin_4.fits
        subtract: best_fit
  halofit-nla: {label: "Halofit, NLA", config: des-y3-planck-pr4-ee2, set: {nonlinear: halofit}}
  halofit-tatt:
    label: Halofit, TATT
    config: des-y3-planck-pr4-ee2
    set: {nonlinear: halofit, intrinsic_alignment: tatt}
  ee2-nla: {label: "EE2, NLA", config: des-y3-planck-pr4-ee2}
  ee2-tatt: {label: "EE2, TATT", config: des-y3-planck-pr4-ee2, set: {intrinsic_alignment: tatt}}

  des-3x2pt:
    label: DES's public 3x2pt
    set:
      probes: 3x2pt
      data.vector: data:des-y3-planck-pr4/xi_DESY3_3x2pt_Maglim_Ntheta30.publicdata
      cuts.mask: data:des-y3-planck-pr4/xi_DESY3xPLKR4_6x2pt_Maglim_baseline_Ntheta30_Y3cons.mask
      baryons: null
      parameters.mnu.flat: [0.0558, 0.6]
  cmb-lensing:
    label: CMB lensing alone
    set:
      probes: [c_kk]
      baryons: null
      omega_b_h2_range: [0.0213, 0.0231]
      parameters.Omega_b: {fiducial: 0.049, flat: [0.025, 0.07]}
      parameters.n_s: {gaussian: [0.96, 0.02]}
      parameters.mnu: 0.06

  small-gravity: {label: exact, set: *small-scales}
  small-eagle: {label: exact, set: &eagle {<<: *small-scales, baryons.data_scenario: Eagle}}
  small-illustris:
    {label: exact, set: &illustris {<<: *small-scales, baryons.data_scenario: Illustris}}
  small-gravity-emulated:
    {label: emulator, emulator: small-scales, set: {<<: *small-scales, sampler.reweight: false}}
  small-eagle-emulated:
    {label: emulator, emulator: small-scales, set: {<<: *eagle, sampler.reweight: false}}
  small-illustris-emulated:
    {label: emulator, emulator: small-scales, set: {<<: *illustris, sampler.reweight: false}}

parts:
  table-1:
    title: Signal to noise (Table 1)
    numbers:
      - {label: "w_sk, source 1", published: 4.38, kind: signal_to_noise, probe: w_sk, bin: 1}
      - {label: "w_sk, source 2", published: 6.28, kind: signal_to_noise, probe: w_sk, bin: 2}
      - {label: "w_sk, source 3", published: 14.86, kind: signal_to_noise, probe: w_sk, bin: 3}
      - {label: "w_sk, source 4", published: 18.25, kind: signal_to_noise, probe: w_sk, bin: 4}
      - {label: w_sk, published: 20.44, kind: signal_to_noise, probe: w_sk}
      - {label: w_gk, published: 22.5, kind: signal_to_noise, probe: w_gk}

  baryon-model:
    title: The baryon model (Secs. II and III)
    numbers:
      - {label: log Y_b, published: [-0.285, 0.076], kind: log_baryon_fraction, relations: hsc-xxl}
      - {label: "log Y_b, eROSITA", published: -0.333, kind: log_baryon_fraction, relations: erosita}
      - {label: f_gas, published: [0.0510, 0.0084], kind: gas_fraction, relations: hsc-xxl}
      - {label: "f_gas, eROSITA", published: [0.0427, 0.0035], kind: gas_fraction, relations: erosita}
      - {label: Q1 of Illustris, published: 0.095, kind: scenario_q1, scenario: Illustris}
      - {label: Q1 of cOWLS T8.7, published: 0.137, kind: scenario_q1, scenario: cOWLS T8.7}
    figures:
      - {label: Figs. 1 to 3, kind: library}

  table-3:
    title: Cosmology (Table 3)
    text: ["P1 is P-ACT, and P2 is DESI DR2 BAO + BBN. Q1 has the wide prior unless Y_b is named."]
    runs:
      [6x2pt, 6x2pt-wide, 3x2pt, 3x2pt-wide, c3x2pt, c3x2pt-wide, shear, shear-wide, 6x2pt+P1,
       6x2pt+P1-wide, 6x2pt+P2, 6x2pt+P2-wide, 6x2pt+P1+P2, 6x2pt+P1+P2-wide]
    figures:
      - label: Fig. 9
        kind: contours
        runs: [c3x2pt-wide, shear-wide, 3x2pt-wide, 6x2pt-wide, 6x2pt]
        parameters: [Omega_m, S8, Q1]
      - label: Fig. 10, right
        kind: contours
        runs: [6x2pt, 6x2pt+P1, 6x2pt+P2, 6x2pt+P1+P2]
        parameters: [Omega_m, S8]

  external:
    title: Other data (Secs. VI.2 and VI.3)
    text: ["P1 alone has a neutrino mass of 0.06 eV, as its publishers do."]
    runs: [P1, P2, erosita]
    numbers:
      - {label: "S8 from P1's, in sigma", published: 1.35, kind: difference, runs: [6x2pt, P1], parameter: S8}
    figures:
      - {label: "Fig. 10, left", kind: contours, runs: [6x2pt, P1, P2], parameters: [Omega_m, S8]}
      - {label: "Fig. 11, left", kind: tension, runs: [P1, P2, shear, c3x2pt, 3x2pt, 6x2pt]}

  robustness:
    title: Robustness (Sec. VI.4)
    text:
      - "Q1 has the wide prior unless it is zero. The last four runs keep to the range of
        EuclidEmulator2 (EE2). Among those, the paper finds that TATT lowers S8 and that EE2 raises
        it, by 0.26 to 0.51 sigma, and that all choices agree within 0.4 sigma."
      - "These tensions are in Omega_m and S8. Among six cosmological parameters, shifts this small
        have no weight."
    runs:
      [y3-cut, y3-cut-no-baryons, tatt, y3-cut-no-baryons-tatt, psf-subtracted, halofit-nla,
       halofit-tatt, ee2-nla, ee2-tatt]
    numbers:
      - label: Largest tension among the choices
        published: 0.4
        kind: largest_tension
        parameters: &plane [Omega_m, S8]
        runs: &choices [6x2pt-wide, y3-cut, y3-cut-no-baryons, tatt, y3-cut-no-baryons-tatt, psf-subtracted]
      - {label: "S8 shift by TATT, in sigma", kind: shift, runs: [6x2pt-wide, tatt], parameter: S8}
      - {label: "... in EE2's range", kind: shift, runs: [halofit-nla, halofit-tatt], parameter: S8}
      - {label: "... with EE2", kind: shift, runs: [ee2-nla, ee2-tatt], parameter: S8}
      - {label: "S8 shift by EE2, in sigma", kind: shift, runs: [halofit-nla, ee2-nla], parameter: S8}
      - {label: "... with TATT", kind: shift, runs: [halofit-tatt, ee2-tatt], parameter: S8}
    figures:
      - {label: "Fig. 11, right: all priors", kind: tension, runs: *choices, parameters: *plane}
      - label: "Fig. 11, right: in EE2's range"
        kind: tension
        parameters: *plane
        runs: &models [halofit-nla, halofit-tatt, ee2-nla, ee2-tatt]
      - label: Fig. 12
        kind: contours
        runs: [6x2pt-wide, y3-cut, y3-cut-no-baryons]
        parameters: [Omega_m, S8]
      - {label: Fig. 13, kind: contours, runs: *models, parameters: [S8, Q1]}

  feedback:
    title: Baryonic feedback (Sec. VII.1)
    text:
      - "The values of Q1 are with Table 3. The paper excludes Illustris at 2.9 to 3.6 sigma and
        cOWLS T8.7 at 4.5 to 6.2; we take these ends as 6x2pt's and the full combination's."
    numbers:
      - {label: "Illustris from 6x2pt, in sigma", published: 2.9, kind: exclusion, runs: [6x2pt-wide], scenario: Illustris}
      - {label: ... with P1 and P2, published: 3.6, kind: exclusion, runs: &all [6x2pt+P1+P2-wide], scenario: Illustris}
      - {label: "cOWLS T8.7 from 6x2pt, in sigma", published: 4.5, kind: exclusion, runs: [6x2pt-wide], scenario: cOWLS T8.7}
      - {label: ... with P1 and P2, published: 6.2, kind: exclusion, runs: *all, scenario: cOWLS T8.7}
      - {label: "Suppression at 1 h/Mpc, in %", published: 5, kind: suppression_percent, runs: *all, k: 1}
      - {label: "Suppression at 5 h/Mpc, in %", published: 10, kind: suppression_percent, runs: *all, k: 5}
    figures:
      - label: Figs. 14 and 15
        kind: feedback
        runs: [3x2pt-wide, 6x2pt-wide, 6x2pt+P1-wide, 6x2pt+P2-wide, 6x2pt+P1+P2-wide]

  simulations:
    title: Simulated analyses (Sec. V.2)
    text:
      - "The choice 'wide' is Fig. 7, and 'recentred' is Fig. 8. The paper finds every bias within
        its budget, some narrowly."
    simulations: true

  emulator:
    title: The emulator (Sec. IV.2)
    text:
      - "Fig. 6's runs keep xi+- down to 0.25 arcmin, with two PCs from SP(k) under wide priors. The
        emulator's chains are not reweighted."
    numbers:
      - {label: "Points above delta chi2 = 0.2, in %", published: 3.06, kind: emulator_outlier_percent, emulator: baseline}
      - {label: "Largest shift in sigma: gravity only", kind: largest_shift, runs: &gravity-pair [small-gravity, small-gravity-emulated], parameters: &three [Omega_m, S8, Q1]}
      - {label: ... Eagle, kind: largest_shift, runs: &eagle-pair [small-eagle, small-eagle-emulated], parameters: *three}
      - {label: ... Illustris, kind: largest_shift, runs: &illustris-pair [small-illustris, small-illustris-emulated], parameters: *three}
    figures:
      - {label: Fig. 5, kind: emulator_errors, emulator: baseline}
      - {label: "Fig. 6, gravity only", kind: contours, runs: *gravity-pair, parameters: [Omega_m, S8]}
      - {label: "Fig. 6, Eagle", kind: contours, runs: *eagle-pair, parameters: [Omega_m, S8]}
      - {label: "Fig. 6, Illustris", kind: contours, runs: *illustris-pair, parameters: [Omega_m, S8]}

  appendix:
    title: Code comparison (Appendix A)
    text:
      - "The paper states no priors for these. DES's public vector has the standard DES cuts, NLA, no
        baryon model, and Table 2's priors with the neutrino mass up to 0.6 eV."
      - "CMB lensing alone has Table 2's priors on Omega_m, H0 and A_s, with n_s = 0.96 ± 0.02, a
        neutrino mass of 0.06 eV, and Omega_b flat on [0.025, 0.07] within 0.0213 < Omega_b h^2 <
        0.0231."
    runs: [des-3x2pt, cmb-lensing]
    figures:
      - {label: Fig. 17, kind: contours, runs: [cmb-lensing, des-3x2pt], parameters: [Omega_m, S8]}
