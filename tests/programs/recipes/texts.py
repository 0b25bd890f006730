"""Strings, between integers: a program's values are numbers."""

from .table import INTEGERS, at_least, family

FAMILIES = [
    family("strings", 0.3, INTEGERS, """
        tf.strings.to_number(tf.strings.as_string({x}, width=5, fill='0'), tf.int64)
        tf.strings.to_hash_bucket_fast(tf.strings.as_string({x}) + 'é', 1000)
        tf.strings.length(tf.strings.regex_replace(tf.strings.as_string({x}), '[1-4]+|-', 'ab'))
        tf.strings.length(tf.where(tf.strings.as_string({x}) == '1', '', tf.strings.as_string({x})))
        """),
    family("moved strings", 0.3, INTEGERS, """
        tf.strings.to_number(tf.strings.as_string({x})[{slices}], tf.int64)
        tf.strings.to_number(tf.transpose(tf.strings.as_string({x})), tf.int64)
        tf.strings.to_number(tf.gather(tf.as_string({x}), {indices([3], dims[0])}), tf.int64)
        tf.strings.to_hash_bucket(tf.strings.reduce_join(tf.strings.as_string({x}), -1), 1000)
        """, ranks=at_least(1)),
]  # fmt: skip
