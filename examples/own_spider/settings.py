ADDONS = {"campuscrawl.engine.Addon": 0}
SPIDER_MODULES = ["headings"]
