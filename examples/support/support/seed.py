"""Adds customers with an order each, and prints their tokens as JSON."""

import json
import time
from decimal import Decimal

import jwt

from support.database import BlockingSession
from support.models import Base, Customer, Order
from support.settings import settings


def token_for(customer: Customer) -> str:
    claims = {"sub": str(customer.id), "staff": customer.id == 1, "exp": time.time() + 86_400}
    return jwt.encode(claims, settings.jwt_secret.get_secret_value())


if __name__ == "__main__":
    with BlockingSession.begin() as session:
        Base.metadata.create_all(session.connection())
        customers = [Customer(name=f"Customer {n}", email=f"{n}@example.com") for n in (1, 2, 3)]
        session.add_all(customers)
        session.flush()
        for customer in customers:
            session.add(Order(customer_id=customer.id, item="Kettle", total=Decimal("39.90")))
        print(json.dumps([token_for(customer) for customer in customers]))
