def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="Run tests/cuda on a real GPU.")
    parser.addoption(
        "--all-kernels",
        action="store_true",
        help="In tests/cuda, compile every task and controller, not a sample.",
    )


def pytest_collection_modifyitems(items):
    """Start with the longest tests, so that no worker is left running them alone at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_examples.py", "test_worlds_guide.py"))
