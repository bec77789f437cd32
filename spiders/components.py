"""The Scrapy components of the campus spider, besides the add-on's. A workspace adds its own as usual."""

from scrapy.settings import BaseSettings

_OWN, _STOCK = "campuscrawl.middlewares", "scrapy.downloadermiddlewares"

DOWNLOADER_MIDDLEWARES = {
    f"{_OWN}.traps.middleware.TrapBudgetMiddleware": 30,
    f"{_OWN}.pictures.PictureBacklogMiddleware": 35,
    f"{_OWN}.conditional.ConditionalRequestMiddleware": 40,
    f"{_OWN}.watch.timing.CheckTimingMiddleware": 45,
    f"{_OWN}.scope.ScopeMiddleware": 50,
    f"{_OWN}.address.LocalAddressMiddleware": None,
    f"{_OWN}.scope.SeedAddressMiddleware": 90,
    f"{_OWN}.headers.TaskHeadersMiddleware": 150,
    f"{_STOCK}.defaultheaders.DefaultHeadersMiddleware": 400,
    f"{_OWN}.retry.RetryMiddleware": 550,
    f"{_STOCK}.httpcompression.HttpCompressionMiddleware": 590,
    f"{_OWN}.redirect.CallbackRedirectMiddleware": 600,
    f"{_STOCK}.httpproxy.HttpProxyMiddleware": 750,
    f"{_STOCK}.stats.DownloaderStats": 850,
}
#: The spider's output passes these from the highest order to the lowest.
SPIDER_MIDDLEWARES = {
    "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": 50,
    f"{_OWN}.watch.discovery.DiscoveryMiddleware": 930,
    f"{_OWN}.interfaces.InterfaceLinkMiddleware": 940,
    f"{_OWN}.traps.middleware.TrapDetectionMiddleware": 950,
    f"{_OWN}.redirect.PageRedirectMiddleware": 960,
    f"{_OWN}.pictures.PictureMiddleware": 970,
}
ITEM_PIPELINES = {
    "campuscrawl.pipelines.fingerprint.FingerprintPipeline": 10,
    "campuscrawl.pipelines.masking.MaskingPipeline": 20,
    "campuscrawl.pipelines.tampering.TamperingPipeline": 21,
    "campuscrawl.pipelines.findings.FindingsPipeline": 22,
    "campuscrawl.pipelines.links.LinksPipeline": 30,
    "campuscrawl.pipelines.store.StorePipeline": 900,
}
REQUIRED_SETTINGS = {
    "SCHEDULER": "campuscrawl.tasks.scheduler.CampusScheduler",
    # A page's links are scheduled after its item has passed the pipelines, which mask their URLs.
    "CONCURRENT_ITEMS": 1,
}
#: Scrapy's settings that have no effect on this spider, by what applies instead.
OVERRIDDEN_SETTINGS = {
    "each page's item is processed before its links": "CONCURRENT_ITEMS",
    "the campus spider stores each redirect and error as a page, and follows its links": (
        "REDIRECT_ENABLED REDIRECT_MAX_TIMES METAREFRESH_ENABLED HTTPERROR_ALLOWED_CODES HTTPERROR_ALLOW_ALL"
    ),
    "the campus spider has rules of its own for URLs, priorities and Referer": (
        "URLLENGTH_LIMIT DEPTH_PRIORITY REFERER_ENABLED REFERRER_POLICY SCHEDULER_PERSIST"
    ),
}
_DEFAULT_SETTINGS = {
    "DOWNLOAD_FAIL_ON_DATALOSS": False,
    "DOWNLOAD_WARNSIZE": 0,
    "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": True,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    # Without Accept-Language, a site answers in its own language.
    "DEFAULT_REQUEST_HEADERS": {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"},
}


def install_components(settings: BaseSettings) -> None:
    """Replace Scrapy's default components. An optional one is imported only if it is enabled."""
    middlewares = dict(DOWNLOADER_MIDDLEWARES)
    if settings["HTTPAUTH_USER"] or settings["HTTPAUTH_PASS"]:
        middlewares[f"{_STOCK}.httpauth.HttpAuthMiddleware"] = 300
    if settings.getbool("HTTPCACHE_ENABLED"):
        middlewares[f"{_STOCK}.httpcache.HttpCacheMiddleware"] = 900
    base_components = {
        "DOWNLOADER_MIDDLEWARES_BASE": middlewares,
        "SPIDER_MIDDLEWARES_BASE": SPIDER_MIDDLEWARES,
        "ITEM_PIPELINES_BASE": ITEM_PIPELINES,
    }
    settings.setdict(base_components | _DEFAULT_SETTINGS, "addon")
