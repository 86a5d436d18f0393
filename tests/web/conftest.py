from threading import Thread

import pytest

from askdx.tasks.consultation.model import Consultant
from askdx.tasks.loading import load_as
from askdx.web.app import create_app
from askdx.web.server import listen, server_for, url_of


@pytest.fixture(scope="package")
def model(consult_folder):
    return load_as(consult_folder, Consultant, "consult")


@pytest.fixture(scope="package")
def url(model):
    server = server_for(create_app(model))
    with listen("127.0.0.1", 0) as listener:
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield url_of(listener)
        server.should_exit = True
        thread.join()
