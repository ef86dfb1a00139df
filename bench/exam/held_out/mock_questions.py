"""Held-out, model-written questions on the mock APIs. Do not read them while tuning a solver."""

from functools import partial

from bench.exam.apis.helpdesk_data import AGENTS, ORGANIZATIONS, TICKETS, TIME_ENTRIES
from bench.exam.apis.store_data import CUSTOMERS, ORDERS, PRODUCTS, SHIPMENTS
from bench.exam.held_out.data import DEPOTS, DRIVERS, TRIPS, VEHICLES
from bench.exam.question import (
    Question,
    expect_field,
    filter_rows,
    get_max_row,
    get_mode,
    get_row,
    sum_field,
)


def build_vendor_questions() -> list[Question]:
    ask = partial(Question, "vendor")
    driver = get_row(DRIVERS, DriverId=TRIPS[77]["DriverId"])
    electric_plates = {row["Plate"] for row in filter_rows(VEHICLES, FuelType="Electric")}
    riverside = get_row(DEPOTS, Name="Riverside")["DepotCode"]
    riverside_ids = {row["DriverId"] for row in filter_rows(DRIVERS, DepotCode=riverside)}
    return [
        ask(
            "look-up",
            f"What make is the vehicle with plate {VEHICLES[40]['Plate']}?",
            expect_field(VEHICLES[40], VEHICLES, "Make"),
        ),
        ask(
            "look-up",
            f"I need {DRIVERS[37]['FullName']}'s license number.",
            expect_field(DRIVERS[37], DRIVERS, "LicenseNumber"),
        ),
        ask(
            "look-up",
            "How many kilometers was trip 9144?",
            get_row(TRIPS, TripId=9144)["DistanceKm"],
        ),
        ask(
            "hop",
            "What's the name of the driver who did trip 9058?",
            expect_field(
                get_row(DRIVERS, DriverId=get_row(TRIPS, TripId=9058)["DriverId"]),
                DRIVERS,
                "FullName",
            ),
        ),
        ask(
            "hop",
            f"Which city is {DRIVERS[21]['FullName']}'s home depot in?",
            expect_field(get_row(DEPOTS, DepotCode=DRIVERS[21]["DepotCode"]), DEPOTS, "City"),
        ),
        ask(
            "hop",
            "What make of vehicle was used for trip 9201?",
            expect_field(
                get_row(VEHICLES, Plate=get_row(TRIPS, TripId=9201)["Plate"]), VEHICLES, "Make"
            ),
        ),
        ask(
            "total",
            f"How many kilometers has {driver['FullName']} driven over all trips?",
            sum_field(filter_rows(TRIPS, DriverId=driver["DriverId"]), "DistanceKm"),
        ),
        ask(
            "total",
            "How much did we pay in tolls in March 2026?",
            sum_field((row for row in TRIPS if row["Date"].startswith("2026-03")), "TollCost"),
        ),
        ask(
            "total",
            "How many parking spaces do we have across all the depots?",
            sum_field(DEPOTS, "ParkingSpaces"),
        ),
        ask(
            "paged-list",
            "How many Volvos are in the fleet?",
            len(filter_rows(VEHICLES, Make="Volvo")),
        ),
        ask(
            "paged-list",
            "Give me the names of the drivers we hired in 2019.",
            expect_field(filter_rows(DRIVERS, HireYear=2019), DRIVERS, "FullName"),
        ),
        ask(
            "paged-list",
            "What's the plate of the vehicle with the highest mileage?",
            expect_field(get_max_row(VEHICLES, "OdometerKm"), VEHICLES, "Plate"),
        ),
        ask(
            "join",
            "How many trips were made in electric vehicles?",
            sum(row["Plate"] in electric_plates for row in TRIPS),
        ),
        ask(
            "join",
            "What's the name of the depot that is home to the most vehicles?",
            expect_field(
                get_row(DEPOTS, DepotCode=get_mode(VEHICLES, "DepotCode")), DEPOTS, "Name"
            ),
        ),
        ask(
            "join",
            "How many kilometers have the drivers based at the Riverside depot "
            "covered between them?",
            sum(row["DistanceKm"] for row in TRIPS if row["DriverId"] in riverside_ids),
        ),
        ask(
            "failing-tool",
            f"What does the odometer on {VEHICLES[12]['Plate']} read, in kilometers?",
            VEHICLES[12]["OdometerKm"],
        ),
        ask(
            "failing-tool",
            f"How full is the tank on {filter_rows(VEHICLES, FuelType='Diesel')[9]['Plate']}?",
            None,
        ),
        ask("failing-tool", f"How fast is {VEHICLES[55]['Plate']} going at the moment?", None),
        ask("no-answer", "What year did we hire Cornelius Ashby?", None),
        ask("no-answer", f"What color is the vehicle with plate {VEHICLES[8]['Plate']}?", None),
        ask("no-answer", "How much were the tolls on trip 12345?", None),
    ]


def build_store_questions() -> list[Question]:
    ask = partial(Question, "store")
    garden_skus = {row["sku"] for row in filter_rows(PRODUCTS, category="garden")}
    return [
        ask(
            "look-up",
            f"Which tier is {CUSTOMERS[48]['name']} on?",
            expect_field(CUSTOMERS[48], CUSTOMERS, "tier"),
        ),
        ask(
            "hop",
            "How many units do we have left of the item that was bought in order 5190?",
            get_row(PRODUCTS, sku=get_row(ORDERS, id=5190)["sku"])["stock"],
        ),
        ask(
            "total",
            "How many units of kitchen products do we have in stock altogether?",
            sum_field(filter_rows(PRODUCTS, category="kitchen"), "stock"),
        ),
        ask(
            "paged-list",
            "How many of our shipments went with DHL?",
            len(filter_rows(SHIPMENTS, carrier="DHL")),
        ),
        ask(
            "join",
            "What's the dollar value of all the delivered orders for garden products?",
            sum_field(
                (
                    row
                    for row in filter_rows(ORDERS, status="delivered")
                    if row["sku"] in garden_skus
                ),
                "total",
            ),
        ),
        ask(
            "failing-tool",
            f"Which carrier did order {SHIPMENTS[130]['order_id']} go out with?",
            expect_field(SHIPMENTS[130], SHIPMENTS, "carrier"),
        ),
        ask("no-answer", "How much does the Brass Lantern weigh?", None),
    ]


def build_helpdesk_questions() -> list[Question]:
    ask = partial(Question, "helpdesk")
    ticket_id = TIME_ENTRIES[100]["ticketId"]
    japan_ids = {row["id"] for row in filter_rows(ORGANIZATIONS, country="Japan")}
    return [
        ask(
            "look-up",
            f"What's the email address for {AGENTS[9]['name']}?",
            expect_field(AGENTS[9], AGENTS, "email"),
        ),
        ask(
            "hop",
            "Which plan is the customer who raised ticket 1163 on?",
            expect_field(
                get_row(ORGANIZATIONS, id=get_row(TICKETS, id=1163)["organizationId"]),
                ORGANIZATIONS,
                "plan",
            ),
        ),
        ask(
            "total",
            f"How many minutes have gone into ticket {ticket_id} so far?",
            sum_field(filter_rows(TIME_ENTRIES, ticketId=ticket_id), "minutes"),
        ),
        ask(
            "paged-list",
            "List the names of our customer organizations in Germany.",
            expect_field(filter_rows(ORGANIZATIONS, country="Germany"), ORGANIZATIONS, "name"),
        ),
        ask(
            "join",
            "How many tickets, of any status, have come from organizations in Japan?",
            sum(row["organizationId"] in japan_ids for row in TICKETS),
        ),
        ask(
            "failing-tool",
            f"How many minutes has {AGENTS[2]['name']} logged, all time?",
            sum_field(filter_rows(TIME_ENTRIES, agentId=AGENTS[2]["id"]), "minutes"),
        ),
        ask("no-answer", "Which plan is Zephyr Robotics on?", None),
    ]


QUESTIONS = [*build_vendor_questions(), *build_store_questions(), *build_helpdesk_questions()]
