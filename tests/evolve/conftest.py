from support.evolve_runs import no_plots as no_plots
