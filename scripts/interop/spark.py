"""Configures a quiet Spark on loopback."""

import os

from pyspark.sql import SparkSession


def local_spark() -> SparkSession.Builder:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[2]").config(map=dict(settings))
