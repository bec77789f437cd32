# The only added setting.
ADDONS = {"campuscrawl.engine.Addon": 0}

# The project's scrapy-redis settings, unchanged.
SPIDER_MODULES = ["titles"]
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_PERSIST = True
ITEM_PIPELINES = {"scrapy_redis.pipelines.RedisPipeline": 300}
REDIS_HOST = "localhost"
MAX_IDLE_TIME_BEFORE_CLOSE = 30
