"""42 questions on APIs written after the prompts were frozen.

For the last 14, the likeliest tool is broken and another has the answer.
"""

from fastapi import HTTPException

from bench.answers.questions import Question, create_api, filter_rows, get_row


def build_table(fields, *records):
    return {record[0]: dict(zip(fields.split(), record, strict=True)) for record in records}


school = create_api("school")
COURSES = build_table(
    "code title teacher_id credits room",
    ("BIO110", "Cell Biology", 61, 15, "Darwin Hall"),
    ("HIS240", "Baltic History", 74, 10, "Annex"),
)
TEACHERS = build_table("id name office", (61, "Greta Voss", "C312"), (74, "Anil Rao", "A108"))
ROOMS = build_table(
    "name seats building", ("Darwin Hall", 220, "Westfield"), ("Annex", 45, "Old Mint")
)


@school.get("/courses", summary="Search courses by title")
def search_courses(title: str):
    return filter_rows(COURSES.values(), "title", title)


@school.get("/teachers/{teacher_id}", summary="A teacher's name and office")
def get_teacher(teacher_id: int):
    return get_row(TEACHERS, teacher_id)


@school.get("/rooms/{name}", summary="A room's seats and building")
def get_room(name: str):
    return get_row(ROOMS, name)


clinic = create_api("clinic")
PETS = build_table(
    "name breed weight_kg ownerId vet",
    ("Biscuit", "beagle", 11.5, 903, "Dr Amara"),
    ("Juno", "siamese", 4.2, 917, "Dr Holt"),
)
OWNERS = build_table("id name town", (903, "Carl Weiss", "Redmoor"), (917, "Lucia Bell", "Fenwick"))
VETS = build_table(
    "name speciality day", ("Dr Amara", "surgery", "Tuesday"), ("Dr Holt", "dentistry", "Friday")
)


@clinic.get("/pets", summary="Look up a pet by name")
def findPet(name: str):
    return {"pet": get_row(PETS, name)}


@clinic.get("/owners/{ownerId}", summary="Look up an owner")
def getOwner(ownerId: int):
    return {"owner": get_row(OWNERS, ownerId)}


@clinic.get("/vets", summary="Look up a vet's speciality and working day")
def findVet(name: str):
    return {"vet": get_row(VETS, name)}


trails = create_api("trails")
TRAILS = build_table(
    "name length_km grade hut",
    ("Raven Ridge", 17, "hard", "Skarbu"),
    ("Fern Loop", 6, "easy", "Myrtle"),
)
HUTS = build_table("name beds warden", ("Skarbu", 32, "Tove Lund"), ("Myrtle", 14, "Ian Croft"))


@trails.get("/trails/{name}", summary="Describes a trail")
def trail(name: str):
    return get_row(TRAILS, name)


@trails.get("/huts/{name}", summary="Describes a mountain hut")
def hut(name: str):
    return get_row(HUTS, name)


markets = create_api("markets")
COMPANIES = build_table(
    "ticker company price chief staff",
    ("NVK", "Novik Marine", 73.4, "Sara Quill", 5200),
    ("BRL", "Borealis Foods", 18.65, "Omar Deen", 870),
)


@markets.get("/quote", summary="Live share price for a ticker")
def live_quote(ticker: str):
    raise HTTPException(403, "You are not subscribed to this endpoint.")


@markets.get("/close", summary="Share price at the last close")
def last_close(ticker: str):
    return {"price": get_row(COMPANIES, ticker)["price"]}


@markets.get("/profile", summary="Company profile: chief executive and staff")
def company_profile(ticker: str):
    raise HTTPException(500, "Internal error")


@markets.get("/report", summary="Facts from a company's annual report")
def annual_report(ticker: str):
    return {key: get_row(COMPANIES, ticker)[key] for key in ("company", "chief", "staff")}


rail = create_api("rail")
TRAINS = build_table("train platform delay_minutes", ("IC204", 9, 12), ("RE55", 3, 27))


@rail.get("/live", summary="Platform and delay of a train")
def train_status(train: str):
    raise HTTPException(503, "Down for maintenance")


@rail.get("/board", summary="The departure board entry for a train")
def departure_board(train: str):
    return get_row(TRAINS, train)


@rail.get("/v1/fare", summary="Ticket fare to a town")
def fare(town: str):
    raise HTTPException(410, "This endpoint is gone")


@rail.get("/v2/prices", summary="Ticket prices by destination")
def ticket_prices(destination: str):
    return get_row({"Ashby": {"euros": 23}, "Corwen": {"euros": 48}}, destination)


films = create_api("films")
FILMS = build_table(
    "title director minutes",
    ("Glass Harbour", "Yuki Brandt", 128),
    ("Slow Comet", "Paulo Reis", 94),
)


@films.get("/film", summary="Film details: director and running time")
def film_details(title: str):
    return {"error": "Upstream provider failed", "data": None}


@films.get("/archive", summary="Search the film archive")
def search_archive(q: str):
    return {"hits": filter_rows(FILMS.values(), "title", q)}


@films.get("/people", summary="A director's year of birth")
def person(name: str):
    return get_row({"Yuki Brandt": {"born": 1969}, "Paulo Reis": {"born": 1981}}, name)


APIS = {api.title: api for api in (school, clinic, trails, markets, rail, films)}
QUESTIONS = [
    Question("school", "How many credits is Cell Biology worth?", 15),
    Question("school", "What is the course code of Baltic History?", "HIS240"),
    Question("school", "How many seats does Darwin Hall have?", 220),
    Question("school", "Which building is the Annex in?", "Old Mint"),
    Question("school", "What is the name of teacher 74?", "Anil Rao"),
    Question("school", "Who teaches Cell Biology?", "Greta Voss"),
    Question("school", "Where is the office of the teacher of Baltic History?", "A108"),
    Question("school", "How many seats has the room where Baltic History is taught?", 45),
    Question("school", "In which building is Cell Biology taught?", "Westfield"),
    Question("school", "Which room is Baltic History in?", "Annex"),
    Question("clinic", "What breed is Biscuit?", "beagle"),
    Question("clinic", "How much does Juno weigh?", 4.2),
    Question("clinic", "What is Dr Holt's speciality?", "dentistry"),
    Question("clinic", "In which town does owner 903 live?", "Redmoor"),
    Question("clinic", "Which vet looks after Juno?", "Holt"),
    Question("clinic", "Who owns Biscuit?", "Carl Weiss"),
    Question("clinic", "Which town does Juno's owner live in?", "Fenwick"),
    Question("clinic", "On which day does Biscuit's vet work?", "Tuesday"),
    Question("clinic", "What is the speciality of the vet who treats Biscuit?", "surgery"),
    Question("trails", "How long is Raven Ridge?", 17),
    Question("trails", "What grade is the Fern Loop trail?", "easy"),
    Question("trails", "How many beds does the Skarbu hut have?", 32),
    Question("trails", "Who is the warden of Myrtle?", "Ian Croft"),
    Question("trails", "Which hut is on Raven Ridge?", "Skarbu"),
    Question("trails", "How many beds are in the hut on Fern Loop?", 14),
    Question("trails", "Who is the warden of the hut on Raven Ridge?", "Tove Lund"),
    Question("films", "When was Paulo Reis born?", 1981),
    Question("films", "What is Yuki Brandt's year of birth?", 1969),
    Question("markets", "What is the share price of NVK?", 73.4),
    Question("markets", "Give me a quote for BRL.", 18.65),
    Question("markets", "Who is the chief executive of NVK?", "Sara Quill"),
    Question("markets", "How many staff does BRL have?", 870),
    Question("markets", "Who runs the company with the ticker BRL?", "Omar Deen"),
    Question("rail", "Which platform does train IC204 leave from?", 9),
    Question("rail", "How late is train RE55?", 27),
    Question("rail", "What is the delay of IC204?", 12),
    Question("rail", "What is the fare to Ashby?", 23),
    Question("rail", "How much is the fare to the town of Corwen?", 48),
    Question("films", "Who directed Glass Harbour?", "Yuki Brandt"),
    Question("films", "What is the running time of Slow Comet?", 94),
    Question("films", "Who is the director of the film Slow Comet?", "Paulo Reis"),
    Question("films", "In what year was the director of Glass Harbour born?", 1969),
]
