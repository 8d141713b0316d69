"""The PMGC paper's comparison, by config name. It has no row for the ConvLSTM."""

# MAE, RMSE and SSIM in the stormy hours of 2023, then over all test periods.
MAIN = {
    "simvp": (3.257, 4.815, 0.933, 2.043, 3.515, 0.959),
    "predrnn": (3.568, 5.196, 0.922, 2.256, 3.809, 0.952),
    "tau": (3.359, 4.826, 0.930, 2.119, 3.532, 0.957),
    "wast": (2.986, 4.439, 0.940, 1.882, 3.248, 0.964),
    "stormer": (3.133, 4.581, 0.933, 1.978, 3.357, 0.959),
    "met2net": (3.028, 4.500, 0.941, 1.896, 3.288, 0.964),
    "pmgc": (2.801, 4.159, 0.946, 1.774, 3.051, 0.967),
}
# Correlation and gradient RMSE at low, middle and high latitudes, in the stormy hours of 2023.
REGIONAL = {
    "simvp": (0.971, 1.037, 0.963, 0.622, 0.909, 0.468),
    "predrnn": (0.965, 1.224, 0.955, 0.729, 0.896, 0.523),
    "tau": (0.970, 1.025, 0.959, 0.642, 0.908, 0.486),
    "wast": (0.975, 0.969, 0.968, 0.577, 0.921, 0.443),
    "stormer": (0.973, 1.206, 0.965, 0.723, 0.919, 0.553),
    "met2net": (0.975, 0.961, 0.967, 0.582, 0.917, 0.451),
    "pmgc": (0.978, 0.914, 0.971, 0.553, 0.930, 0.428),
}
# Millions of parameters, GMACs, and frames a second on an RTX 4090D.
COST = {
    "simvp": (195.41, 91.71, None),
    "tau": (185.89, 88.59, None),
    "wast": (142, 175, None),
    "pmgc": (9.89, 19.91, 1745.2),
}
