"""The special functions, one module per family.

TensorFlow says what each op gives outside its domain and at its poles. Everywhere else, infinity
included, the result is the function's value or limit.
"""
