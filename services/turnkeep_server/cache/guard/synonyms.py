"""Equivalences that WordNet lacks, or holds only through a word's rarer senses.

A group belongs here only if its words can stand for each other in nearly any prompt.
"""

from collections import defaultdict

from .grammar import words

_GROUPS = {
    "v": """
        delete remove erase, change modify alter, change update, modify edit, fix repair, fix resolve,
        solve resolve, start begin, start launch, enable activate, disable deactivate, get obtain acquire,
        get receive, find locate, find determine, make create, create generate, write compose, write draft,
        choose pick select, show display, see view, check verify, allow permit let, forbid prohibit ban,
        happen occur, need require, help assist, contact reach, calculate compute, keep retain,
        reduce decrease lower, increase raise, increase boost, improve enhance, decline reject, stop quit,
        handle manage, recommend suggest, identify recognize, include contain, collect gather, link connect,
        book reserve, live reside, finish complete, finish end, end terminate, recover retrieve,
        ship deliver, speak talk, use utilize, try attempt, cost price, close shut, setup configure,
        postpone delay, think believe, publish release, found establish, beat defeat, examine investigate,
        transform convert, merge combine, move relocate, give provide, offer provide, stay remain,
        seem appear, put place, rule govern, promise pledge, work function, tell inform, expand enlarge,
        conquer overcome, sync synchronize, reply respond, rebuild reconstruct,
        collaborate cooperate, merge consolidate
    """,
    "n": """
        photo picture image photograph pic, problem issue, price cost, fee charge, tip advice suggestion,
        suggestion recommendation, way method, method technique, type kind sort, error mistake,
        effect impact, package parcel, app application, website site, company firm, company business,
        shop store, doctor physician, lawyer attorney, medicine medication drug, illness disease,
        symptom sign, advantage benefit pro, disadvantage drawback downside con, folder directory,
        baggage luggage, trip journey, holiday vacation, apartment flat, taxi cab, salary pay,
        customer client, shipping delivery, reservation booking, goal aim objective, meaning definition,
        beginner newbie novice, child kid, father dad, mother mom, television tv, bicycle bike,
        refrigerator fridge, airplane aeroplane, telephone phone, laboratory lab, influenza flu,
        phase stage, drink beverage, signup registration,
        gasoline petrol, opinion view thought, distinction difference, part piece, part portion,
        topic subject, task duty, fight battle, place location, country nation, job occupation,
        career profession, result outcome, danger risk, feature characteristic, characteristic trait,
        importance significance, chance probability, cure remedy, workout exercise, exam test,
        people person, film movie, writer author, student pupil, trash garbage rubbish
    """,
    "a": """
        big large, biggest largest, bigger larger, small little, fast quick rapid, fastest quickest,
        faster quicker, easy simple, easiest simplest, hard difficult, hardest toughest, cheap inexpensive,
        expensive costly, correct right proper, wrong incorrect, sick ill, best top, best greatest,
        good great nice, main major primary key, famous renowned, renowned prestigious, whole entire,
        latest newest, nearest closest, common typical usual, enough sufficient, okay acceptable,
        smart intelligent, rich wealthy, brief short, necessary required, initial original,
        inevitable unavoidable, huge enormous, strange weird, unusual uncommon, dangerous unsafe,
        helpful useful, important significant, suitable appropriate, amazing awesome, afraid scared,
        north northern, south southern, east eastern, west western, each every, last final
    """,
    "r": "quickly fast rapidly, approximately roughly, partly partially",
}
# Next to a noun or a name, these often have another sense: loan application, primary key, update Python.
AMBIGUOUS = words(
    "image application charge sign test drug issue site package client flat view subject feature tip "
    "primary key major right short update stage final"
)

# The first of each group stands for the rest.
_SPELLINGS = """
    maximum max, minimum min, information info, okay ok, versus vs, database db, databases dbs,
    configuration config, repository repo, repositories repos, documentation docs,
    mathematics math maths, advertisement ad advert, advertisements ads adverts, toward towards,
    among amongst, until till, while whilst, although though, someone somebody, anyone anybody,
    everyone everybody, mom mum, color colour, favor favour, honor honour, harbor harbour,
    favorite favourite, behavior behaviour, flavor flavour, neighbor neighbour, humor humour,
    labor labour, center centre, theater theatre, fiber fibre, license licence, defense defence,
    practice practise, program programme, catalog catalogue, dialog dialogue, gray grey, tire tyre,
    jewelry jewellery, aluminum aluminium, analyze analyse, organize organise, recognize recognise,
    summarize summarise, optimize optimise, realize realise, customize customise, apologize apologise,
    authorize authorise, initialize initialise, minimize minimise, maximize maximise
"""

# Words that only look like a form of another one.
UNINFLECTED = words(
    "news evening morning ceiling wedding left ground bit rose goods arms futures securities customs"
)


def _groups(table: str) -> list[list[str]]:
    return [group.split() for group in table.split(",")]


def _senses() -> dict[str, list[str]]:
    senses = defaultdict(list)
    for part, table in _GROUPS.items():
        for group in _groups(table):
            for word in group:
                senses[word].append(f"{part}:{' '.join(group)}")
    return dict(senses)


SENSES = _senses()
PREFERRED_SPELLINGS = frozenset(group[0] for group in _groups(_SPELLINGS))
SPELLINGS = {
    word + ending: group[0] + ending
    # The plurals first, so that a listed word such as "maths" wins.
    for ending in ("s", "")
    for group in _groups(_SPELLINGS)
    for word in group[1:]
}
