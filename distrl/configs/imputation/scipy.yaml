strategy: scipy
