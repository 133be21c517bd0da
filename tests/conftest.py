import signal

import pytensor
import pytest

pytest.register_assert_rewrite("tests.harness")

# The test models are tiny, so compiling their graphs would take far longer than running them.
pytensor.config.mode = "FAST_COMPILE"

# A background process ignores SIGINT, which some tests send to themselves.
signal.signal(signal.SIGINT, signal.default_int_handler)
