from support.evolve_runs import no_plots as no_plots
from support.processes import default_sigint_handler as default_sigint_handler
