"""Classic estimation problems. Their formulas mean the same in Odeon and in Python."""

from dataclasses import dataclass


@dataclass
class Classic:
    name: str
    equations: dict[str, str]
    states: dict[str, float]
    truth: dict[str, float]
    observe: list[str]
    end: float
    samples: int


# The search was tuned on these.
TUNING = [
    Classic(
        "Damped oscillator, position only",
        {"x": "v", "v": "-k * x - c * v"},
        {"x": 1, "v": 0},
        {"k": 4, "c": 0.1},
        ["x"],
        30,
        150,
    ),
    Classic(
        "Lotka-Volterra",
        {"x": "a * x - b * x * y", "y": "d * x * y - c * y"},
        {"x": 1, "y": 1},
        {"a": 1.5, "b": 1, "c": 3, "d": 1},
        ["x", "y"],
        10,
        101,
    ),
    Classic(
        "Van der Pol, position only",
        {"x": "v", "v": "mu * (1 - x**2) * v - k * x"},
        {"x": 2, "v": 0},
        {"mu": 2, "k": 1},
        ["x"],
        30,
        150,
    ),
    Classic(
        "FitzHugh-Nagumo, voltage only",
        {"v": "c * (v - v**3 / 3 + r)", "r": "-(v - a + b * r) / c"},
        {"v": -1, "r": 1},
        {"a": 0.2, "b": 0.2, "c": 3},
        ["v"],
        20,
        200,
    ),
    Classic(
        "Lorenz",
        {"x": "s * (y - x)", "y": "x * (r - z) - y", "z": "x * y - b * z"},
        {"x": -8, "y": 7, "z": 27},
        {"s": 10, "r": 28, "b": 8 / 3},
        ["x", "y", "z"],
        5,
        251,
    ),
    Classic(
        "SEIR, infectious only",
        {"s": "-b * s * i", "e": "b * s * i - a * e", "i": "a * e - g * i"},
        {"s": 0.999, "e": 0, "i": 0.001},
        {"b": 0.9, "a": 0.25, "g": 0.15},
        ["i"],
        90,
        91,
    ),
    Classic(
        "Two-compartment oral dose",
        {
            "gut": "-ka * gut",
            "c": "ka * gut - (ke + k12) * c + k21 * p",
            "p": "k12 * c - k21 * p",
        },
        {"gut": 10, "c": 0, "p": 0},
        {"ka": 1.5, "ke": 0.2, "k12": 0.5, "k21": 0.2},
        ["c"],
        24,
        49,
    ),
    Classic(
        "Enzyme kinetics",
        {
            "s": "-kf * s * (1 - c) + kr * c",
            "c": "kf * s * (1 - c) - (kr + kc) * c",
            "p": "kc * c",
        },
        {"s": 5, "c": 0, "p": 0},
        {"kf": 1, "kr": 0.5, "kc": 0.8},
        ["s", "p"],
        15,
        40,
    ),
]

# These were written after the tuning had ended.
UNSEEN = [
    Classic(
        "Brusselator, one species",
        {"x": "a + k * x**2 * y - (b + 1) * x", "y": "b * x - k * x**2 * y"},
        {"x": 1, "y": 1},
        {"a": 1, "b": 3, "k": 1},
        ["x"],
        30,
        150,
    ),
    Classic(
        "Roessler",
        {"x": "-y - z", "y": "x + a * y", "z": "b + z * (x - c)"},
        {"x": 1, "y": 5, "z": 0.1},
        {"a": 0.2, "b": 0.2, "c": 5.7},
        ["x", "y", "z"],
        40,
        401,
    ),
    Classic(
        "Driven pendulum, angle only",
        {"x": "v", "v": "f * cos(w * t) - g * sin(x) - d * v"},
        {"x": 1.5, "v": 0},
        {"f": 0.8, "w": 1.3, "g": 5, "d": 0.3},
        ["x"],
        25,
        200,
    ),
    Classic(
        "Viral load, virus only",
        {"c": "-b * c * v", "i": "b * c * v - d * i", "v": "p * i - 3 * v"},
        {"c": 1, "i": 0, "v": 0.01},
        {"b": 2, "d": 0.7, "p": 6},
        ["v"],
        12,
        60,
    ),
]
