"""The campus crawl's scheduler, and the maintenance tasks that begin and end each crawl."""
