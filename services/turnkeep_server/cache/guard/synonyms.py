"""Words that may stand for each other. A group belongs here only if that holds in nearly any prompt."""

from .grammar import aliases, words

# Each table holds for its own part of speech alone: to book is to reserve, but a book is no reserve.
VERBS = aliases("""
    delete remove, change modify alter, fix repair, start begin, enable activate, disable deactivate, get
    obtain receive, buy purchase, choose pick select, show display, allow permit, forbid prohibit, happen
    occur, need require, help assist, calculate compute, reduce decrease, decline reject, recommend suggest,
    book reserve, finish complete, use utilize, try attempt, close shut, stay remain, sync synchronize,
    reply respond, think believe, include contain
""")
OTHERS = aliases("""
    photo photograph, package parcel, shop store, doctor physician, lawyer attorney, advantage benefit,
    disadvantage drawback downside, folder directory, baggage luggage, taxi cab, reservation booking,
    beginner novice newbie, child kid, father dad, mother mom, television tv, refrigerator fridge, airplane
    aeroplane, telephone phone, influenza flu, gasoline petrol, film movie, big large, biggest largest,
    bigger larger, fastest quickest, faster quicker, cheap inexpensive, expensive costly, nearest closest,
    enough sufficient, whole entire, each every, method technique, kind type, quickly rapidly
""")
# The first of each group stands for the rest.
SPELLINGS = aliases("""
    maximum max, minimum min, information info, okay ok, database db, configuration config, repository repo,
    repositories repos, mathematics math maths, toward towards, among amongst, while whilst, someone
    somebody, anyone anybody, everyone everybody, mom mum, color colour, colors colours, favor favour,
    favorite favourite, behavior behaviour, flavor flavour, neighbor neighbour, center centre, theater
    theatre, fiber fibre, license licence, defense defence, catalog catalogue, gray grey, program programme,
    install instal, tire tyre, tires tyres, jewelry jewellery, aluminum aluminium, analyze analyse, organize
    organise, recognize recognise, summarize summarise, optimize optimise, customize customise, authorize
    authorise
""")
# Words that only look like a form of another one.
UNINFLECTED = words(
    "news evening morning ceiling wedding left ground bit rose goods arms futures securities customs"
)
# Everyday words that came after WordNet, each with its part of speech.
RECENT = {"app": "N", "login": "NV", "logout": "NV", "signup": "N"}
