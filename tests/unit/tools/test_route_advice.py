"""The route that a refusal offers for pasting."""

import pytest

from agent_eval.probe.network.hosts import undeclared


@pytest.mark.parametrize(
    ("path", "route"),
    [
        ("/1/cards?key=secret", "/1/cards"),
        ("/v2/orders/17", "/v2/orders/{order_3}"),
        ("/bot123456:secret/send", "/{id_1}/send"),
    ],
)
def test_it_keeps_an_apis_version_and_drops_ids_and_the_query(path, route):
    advice = undeclared("shop.example.com:443", ("POST", f"https://shop.example.com{path}"))
    assert f'http: "POST https://shop.example.com{route}"' in advice
