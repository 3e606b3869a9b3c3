"""One look for all figures, on the page and in print."""

INK = "#1c2430"
MUTED = "#6b7686"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#f0e442")
FAULT_COLOUR = "#d55e00"
THEORY_COLOUR = "#b0186e"
TRUTH_COLOUR = "#00805a"
SUSPECT_COLOUR = "#cc79a7"
SPOILED_COLOUR = "#5b3d8f"
LINK_COLOUR = "#596b85"
GRADES = ("#9cc7e2", "#d5e8f2", "#fdd49e", "#f08a4b", "#b30000")  # By decades of error; blue is within tolerance.
# Cynthia Brewer's scales YlGnBu and Purples.
DELIVERY_SHADES = ("#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8", "#253494", "#081d58")
SIGNAL_SHADES = ("#fcfbfd", "#efedf5", "#dadaeb", "#bcbddc", "#9e9ac8", "#807dba", "#6a51a3", "#54278f", "#3f007d")
