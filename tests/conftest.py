pytest_plugins = ["tests.services.fixtures", "tests.support.app"]
