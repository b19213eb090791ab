"""The report format, its way through Kafka into ClickHouse, and the queries that read it back."""
