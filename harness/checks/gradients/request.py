"""The `gradcheck` directive's value, which lives in `model` because languages read it too."""

from harness.model.request_values import Item as Item
from harness.model.request_values import Range as Range
from harness.model.request_values import Value as Value
from harness.model.requests import Request as Request
from harness.model.requests import parse as parse
