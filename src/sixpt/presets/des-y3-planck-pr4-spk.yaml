# The baseline analysis of Xu et al. 2025, with nothing of its baryon model taken as published: the
# PCs and the Q1-Y_b relation come from the SP(k) library, and Y_b from the scaling relations.
extends: des-y3-planck-pr4
title: DES Y3 x Planck PR4, with PCs from SP(k)

baryons:
  pcs: null
  relation: null
