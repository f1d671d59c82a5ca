"""A quiet Spark on loopback, with Hive's catalogue."""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.log.level": "ERROR",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


@contextlib.contextmanager
def started_spark() -> Iterator[SparkSession]:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        # Hive keeps its catalogue in the folder where Java starts.
        with contextlib.chdir(folder):
            spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).enableHiveSupport().getOrCreate()
        with spark:
            yield spark
