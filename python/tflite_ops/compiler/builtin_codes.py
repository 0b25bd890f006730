"""The schema's numbers for the builtins that our ops name. Building must not need the schema."""

# fmt: off
BUILTIN_CODES = {
    "ABS": 101, "ADD": 0, "ATAN2": 156, "BITWISE_XOR": 160, "CAST": 53, "CEIL": 104,
    "COMPLEX_ABS": 135, "COS": 108, "DIV": 42, "ELU": 111, "EQUAL": 71, "EXP": 47, "FLOOR": 8,
    "FLOOR_DIV": 90, "FLOOR_MOD": 95, "GELU": 150, "GREATER": 61, "GREATER_EQUAL": 62, "IMAG": 133,
    "LEAKY_RELU": 98, "LESS": 58, "LESS_EQUAL": 63, "LOG": 73, "LOGICAL_AND": 86,
    "LOGICAL_NOT": 87, "LOGICAL_OR": 84, "LOGISTIC": 14, "MAXIMUM": 55, "MINIMUM": 57, "MUL": 18,
    "NEG": 59, "NOT_EQUAL": 72, "POW": 78, "REAL": 134, "RELU": 19, "RELU6": 21,
    "RIGHT_SHIFT": 161, "ROUND": 116, "RSQRT": 76, "SELECT_V2": 123, "SIGN": 158, "SIN": 66,
    "SQRT": 75, "SQUARE": 92, "SQUARED_DIFFERENCE": 99, "SUB": 41, "TANH": 28,

    "BATCH_MATMUL": 126, "BROADCAST_TO": 130, "CONCATENATION": 2, "FILL": 94, "GATHER": 36,
    "FULLY_CONNECTED": 9, "REDUCE_MAX": 82, "REDUCE_MIN": 89, "REDUCE_PROD": 81,
    "MEAN": 40, "PACK": 83, "RESHAPE": 22, "SLICE": 65, "SPLIT": 49, "SPLIT_V": 102,
    "STRIDED_SLICE": 45, "SUM": 74, "TILE": 69, "TRANSPOSE": 39, "UNPACK": 88, "ZEROS_LIKE": 93,
}
# fmt: on
