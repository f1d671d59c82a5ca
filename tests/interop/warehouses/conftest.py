"""A fixture for each store and database. Each starts when a test first needs it, and serves the rest of this folder."""

import pytest

from support.exports import Exports
from support.server import Server
from support.spark import started_spark
from support.warehouses import Hdfs, Mariadb, Minio, Mysql, Postgres, started

DATABASES = ["postgres", "mariadb", "mysql"]


@pytest.fixture(scope="package")
def server():
    with Server("--retention 1GiB") as server:
        yield server


@pytest.fixture(scope="session")
def spark():
    with started_spark() as spark:
        yield spark


@pytest.fixture(scope="package")
def minio():
    with started(Minio) as minio:
        yield minio


@pytest.fixture(scope="package")
def hdfs(spark):
    with started(Hdfs) as hdfs:
        hdfs.spark = spark
        yield hdfs


@pytest.fixture(scope="package")
def postgres():
    with started(Postgres) as postgres:
        yield postgres


@pytest.fixture(scope="package")
def mariadb():
    with started(Mariadb) as mariadb:
        yield mariadb


@pytest.fixture(scope="package")
def mysql():
    with started(Mysql) as mysql:
        yield mysql


def pytest_generate_tests(metafunc):
    """A test runs on each store and database, on each database if it takes `database`, or on those that `only` names."""
    if "warehouse" not in metafunc.fixturenames:
        return
    if only := metafunc.definition.get_closest_marker("only"):
        names = only.args
    elif "database" in metafunc.fixturenames:
        names = DATABASES
    else:
        names = ["minio", *DATABASES, "hdfs"]
    metafunc.parametrize("warehouse", names, indirect=True)


@pytest.fixture
def warehouse(request):
    warehouse = request.getfixturevalue(request.param)
    warehouse.mend()
    return warehouse


@pytest.fixture
def database(warehouse):
    return warehouse


@pytest.fixture
def exports(server, warehouse):
    with Exports(server.address, warehouse) as exports:
        yield exports
