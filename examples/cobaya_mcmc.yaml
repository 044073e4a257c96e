# pip install 'sixpt[cobaya]'
# sixpt forecast demo --out demo.covmat
# cobaya-run examples/cobaya_mcmc.yaml
likelihood:
  sixpt.cobaya.Sixpt:
    config: demo
    priors: sixpt  # the config's parameters and priors; `params` here would replace single ones

sampler:
  mcmc:
    covmat: demo.covmat
    Rminus1_stop: 0.02

output: runs/cobaya/demo
