"""Django's Redis cache, under a cached view and through its own interface."""

from itertools import count

import django
from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.test import RequestFactory
from django.views.decorators.cache import cache_page
from redis import Redis

from harness import URL

BACKEND = "django.core.cache.backends.redis.RedisCache"
settings.configure(
    ALLOWED_HOSTS=["testserver"],
    CACHES={"default": {"BACKEND": BACKEND, "LOCATION": URL}},
)
django.setup()

renderings = count(1)


@cache_page(600)
def product_page(_request: HttpRequest) -> HttpResponse:
    name = Redis.from_url(URL).get("product:1")
    return HttpResponse(b"%s, rendering %d" % (name, next(renderings)))


def main() -> None:
    pages = [product_page(RequestFactory().get("/")).content for _ in range(2)]
    assert pages == [b"kettle, rendering 1"] * 2

    cache.set_many({"visits": 1, "basket": ["kettle"]})
    assert cache.incr("visits") == 2
    assert not cache.add("visits", 0)
    assert cache.touch("basket", 600)
    assert cache.get_many(["basket", "absent"]) == {"basket": ["kettle"]}
    cache.clear()
    assert cache.get("visits") is None


if __name__ == "__main__":
    main()
