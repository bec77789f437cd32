# Scrapy settings, read by both `scrapy` and `campus`. docs/settings.md lists campuscrawl's.

ADDONS = {"campuscrawl.engine.Addon": 0}
SPIDER_MODULES = ["campuscrawl.spiders"]

# A contact address for site owners, sent with every request.
# CAMPUS_CONTACT = "security@example.edu"

# Seconds between requests to one host, for the whole cluster.
# DOWNLOAD_DELAY = 1

# For several machines, name a shared frontier and store, here or in the environment.
# REDIS_URL = "redis://:password@redis.example.edu:6379/0"
# ELASTICSEARCH_URL = "https://campus:password@search.example.edu:9200"

# With a mail server, the owners in sites.csv get a digest after each crawl.
# MAIL_HOST = "smtp.example.edu"
# MAIL_FROM = "security@example.edu"
