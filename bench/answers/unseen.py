"""Ten one-step and ten two-step questions, on APIs that no prompt or rule was tuned on."""

from pydantic import BaseModel

from bench.answers.questions import Question, create_api, filter_rows, get_row

museum = create_api("museum")
PAINTINGS = [
    {"title": "Low Tide", "year": 1893, "artist_id": 12, "gallery": "East Wing"},
    {"title": "The Red Kite", "year": 1921, "artist_id": 30, "gallery": "Rotunda"},
]


@museum.get("/paintings", summary="Search paintings by title")
def search_paintings(title: str):
    return {"results": filter_rows(PAINTINGS, "title", title)}


@museum.get("/artists/{artist_id}", summary="Get an artist")
def get_artist(artist_id: int):
    artists = {12: ("Signe Aho", "Finland"), 30: ("Bruno Tess", "Uruguay")}
    return dict(zip(("name", "country"), get_row(artists, artist_id), strict=True))


@museum.get("/galleries/{name}", summary="Get a gallery's floor and curator")
def get_gallery(name: str):
    galleries = {"East Wing": (2, "Paula Dent"), "Rotunda": (5, "Yusuf Kaya")}
    return dict(zip(("floor", "curator"), get_row(galleries, name), strict=True))


desk = create_api("desk")


class Incident(BaseModel):
    title: str
    priority: str
    assigneeId: int
    serverId: str


class Agent(BaseModel):
    name: str
    email: str


class Server(BaseModel):
    hostname: str
    region: str
    memoryGb: int


@desk.get("/incidents/{incidentId}", summary="Fetch an incident")
def getIncident(incidentId: str) -> Incident:
    incidents = {
        "INC-204": ("Disk full", "urgent", 17, "srv-9"),
        "INC-377": ("Slow login", "low", 23, "srv-4"),
    }
    return dict(zip(Incident.model_fields, get_row(incidents, incidentId), strict=True))


@desk.get("/agents/{agentId}", summary="Fetch a support agent")
def getAgent(agentId: int) -> Agent:
    name, email = get_row(
        {17: ("Cleo Marsh", "cleo@desk.test"), 23: ("Abe Roth", "abe@desk.test")}, agentId
    )
    return Agent(name=name, email=email)


@desk.get("/servers/{serverId}", summary="Fetch a server")
def getServer(serverId: str) -> Server:
    servers = {"srv-9": ("basalt", "Frankfurt", 64), "srv-4": ("gneiss", "Osaka", 256)}
    return dict(zip(Server.model_fields, get_row(servers, serverId), strict=True))


zoo = create_api("zoo")
ANIMALS = {
    "Tembo": {"species": "elephant", "age": 31, "enclosure": "Savanna", "keeper": "Nils Berg"},
    "Pico": {"species": "toucan", "age": 6, "enclosure": "Canopy", "keeper": "Rita Vaz"},
}


@zoo.get("/animal", summary="Look up an animal by name")
def animal(name: str):
    return get_row(ANIMALS, name)


@zoo.get("/enclosure", summary="Area and temperature of an enclosure")
def enclosure(name: str):
    sizes = {"Savanna": (5200, 27), "Canopy": (340, 29)}
    return dict(zip(("area_m2", "celsius"), get_row(sizes, name), strict=True))


@zoo.get("/keeper", summary="A keeper's shift and radio channel")
def keeper(name: str):
    keepers = {"Nils Berg": ("morning", 4), "Rita Vaz": ("evening", 11)}
    return dict(zip(("shift", "channel"), get_row(keepers, name), strict=True))


power = create_api("power")


@power.get("/accounts", summary="Find a customer's account by their name")
def find_account(customer: str):
    accounts = {"Greta Moen": ("M-7002", "Saver", 84.5), "Luis Prado": ("M-3318", "Flex", 0)}
    return dict(zip(("meter_id", "tariff", "balance"), get_row(accounts, customer), strict=True))


@power.get("/meters/{meter_id}", summary="Latest reading of a meter")
def read_meter(meter_id: str):
    return {"kwh": get_row({"M-7002": 18455, "M-3318": 9270}, meter_id)}


@power.get("/tariffs/{tariff}", summary="Price of a tariff")
def tariff_price(tariff: str):
    return {"cents_per_kwh": get_row({"Saver": 19, "Flex": 26}, tariff)}


APIS = {"museum": museum, "desk": desk, "zoo": zoo, "power": power}
QUESTIONS = [
    Question("museum", "In which year was Low Tide painted?", 1893),
    Question("museum", "Who is the curator of the Rotunda gallery?", "Yusuf Kaya"),
    Question("museum", "Who painted The Red Kite?", "Bruno Tess"),
    Question("museum", "Which country is the artist of Low Tide from?", "Finland"),
    Question("museum", "On which floor does the painting The Red Kite hang?", 5),
    Question("desk", "What is the priority of incident INC-204?", "urgent"),
    Question("desk", "How much memory does server srv-4 have?", 256),
    Question("desk", "What is the email address of agent 23?", "abe@desk.test"),
    Question("desk", "Who is assigned to incident INC-204?", "Cleo Marsh"),
    Question("desk", "In which region is the server of incident INC-377?", "Osaka"),
    Question("zoo", "How old is Tembo?", 31),
    Question("zoo", "What species is Pico?", "toucan"),
    Question("zoo", "Which shift does Rita Vaz work?", "evening"),
    Question("zoo", "What is the area of Tembo's enclosure?", 5200),
    Question("zoo", "Which radio channel does Pico's keeper use?", 11),
    Question("power", "What is the latest reading of meter M-3318?", 9270),
    Question("power", "What is the balance of Greta Moen's account?", 84.5),
    Question("power", "What does Greta Moen's meter read?", 18455),
    Question("power", "What is the price of the tariff that Luis Prado is on?", 26),
    Question("power", "How many cents does Greta Moen pay for each kWh?", 19),
]
