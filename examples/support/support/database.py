from sqlalchemy import create_engine, make_url
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import sessionmaker

from support.settings import settings

url = make_url(settings.database_url)
engine = create_async_engine(url, pool_pre_ping=True)
Session = async_sessionmaker(engine, expire_on_commit=False)

# The worker and the reports have no event loop.
blocking_driver = "sqlite" if url.get_backend_name() == "sqlite" else "postgresql+psycopg"
BlockingSession = sessionmaker(create_engine(url.set(drivername=blocking_driver)))
