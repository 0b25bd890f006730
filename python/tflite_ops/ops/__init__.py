"""The op definitions. `registry` imports every module here, so a new op is one edit."""
