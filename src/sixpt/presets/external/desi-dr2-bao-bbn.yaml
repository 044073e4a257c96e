# DESI DR2's 13 BAO distances (DESI Collaboration 2025, arXiv:2503.14738), and the baryon density
# from nucleosynthesis that the same paper uses.
bao:
  DESI DR2 BAO:
    values: data:desi-dr2-bao/desi_gaussian_bao_ALL_GCcomb_mean.txt
    covariance: data:desi-dr2-bao/desi_gaussian_bao_ALL_GCcomb_cov.txt
baryon_density:
  BBN: {mean: 0.02218, sd: 0.00055}
