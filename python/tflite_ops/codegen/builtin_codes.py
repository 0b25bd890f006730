"""The schema's numbers for the builtins that our ops name. Building must not need the schema."""

# fmt: off
BUILTIN_CODES = {
    "ABS": 101, "ADD": 0, "ARG_MAX": 56, "ARG_MIN": 79, "ATAN2": 156, "BATCH_MATMUL": 126,
    "BITWISE_XOR": 160, "CAST": 53,
    "CEIL": 104, "COS": 108, "DIV": 42, "ELU": 111, "EQUAL": 71, "EXP": 47, "FLOOR": 8,
    "FLOOR_DIV": 90, "FLOOR_MOD": 95, "FULLY_CONNECTED": 9, "GELU": 150, "GREATER": 61,
    "GREATER_EQUAL": 62, "IMAG": 133, "LEAKY_RELU": 98, "LESS": 58, "LESS_EQUAL": 63, "LOG": 73,
    "LOGICAL_AND": 86, "LOGICAL_NOT": 87, "LOGICAL_OR": 84, "LOGISTIC": 14, "MAXIMUM": 55,
    "MEAN": 40, "MINIMUM": 57, "MUL": 18, "NEG": 59, "NOT_EQUAL": 72, "PACK": 83, "POW": 78,
    "REAL": 134, "REDUCE_MAX": 82, "REDUCE_MIN": 89, "REDUCE_PROD": 81, "RELU": 19, "RELU6": 21,
    "RIGHT_SHIFT": 161, "ROUND": 116, "RSQRT": 76, "SELECT_V2": 123, "SIGN": 158, "SIN": 66,
    "SQRT": 75, "SQUARE": 92, "SQUARED_DIFFERENCE": 99, "STRIDED_SLICE": 45, "SUB": 41, "SUM": 74,
    "TANH": 28,
}
# fmt: on
