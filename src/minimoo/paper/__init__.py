"""The experiments of Chen, Gupta, Zhou and Ong, "Scaling Multiobjective Evolution to Large Data
With Minions" (doi:10.1109/TCYB.2022.3214825). They require the extras `paper` and `torch`."""
