from soak import run_soak


def test_fifteen_seconds_of_make_soak(own_server):
    assert run_soak(own_server, 15, ["small"]) == []
