"""The local prognosis page and its JSON endpoint. Both show what `Model.prognosis` gives, and keep nothing."""

from forecog.web.app import create_app
from forecog.web.demo import DEMO_VISITS, demo_model
from forecog.web.server import Server
