"""The closed classes of English: the few words that shape a prompt without being its subject."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def aliases(table: str) -> dict[str, str]:
    """Maps each word of a comma-separated group to the group's first."""
    return {word: group.split()[0] for group in table.split(",") for word in group.split()}


ARTICLES = words("a an the")
BE = words("am is are was were be been being")
DO = words("do does did")
HAVE = words("have has had")
PAST = words("was were did had")
MODALS = aliases("can could, should, shall, must, may might, will would")
AUXILIARIES = BE | DO | HAVE | MODALS.keys()
CONJUNCTIONS = aliases("and versus vs, but, or")
RELATIVES = words("that which who whom")
QUESTIONS = aliases("what which, who whom, whose, when, where, why, how, whether")
NEGATIONS = aliases(
    "not no non, never, without, neither, nor, none, nothing, nobody, nowhere, "
    # For prompts that mix languages.
    "nicht, kein, keine, ohne, pas, sans, nunca, não, sem, senza, niet, geen, nie, inte, ikke, nahi, tidak"
)

# Prepositions that are compared with the word that they lead. The others count as words.
PREPOSITIONS = words("of for in on at to into from by with about")
# Words that open a phrase or clause that can move as a whole.
LINKS = words(
    "if when while because since until unless although after before without within under over "
    "above below near through across against around between among inside outside per as like except"
)

PERSONS = aliases("i me, we us, you u, it, they them, he him, she")
OWNERS = aliases("my, our, your ur, its, their, his, her")

# In capitals, these are names or keywords and not the function words that they look like.
ACRONYMS = words("A AM AN AS AT BE CAN DO IN IS IT ME NO ON OR AND TO US WHO")

# Leaving one of these out does not change what is asked.
FILLERS = words("actually basically um uh")
# The order of a list matters near these.
ORDERING = words("respectively ratio order sequence then first concatenate join subtract divide priority")

NUMBER_WORDS = words(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand "
    "million billion first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth "
    "thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth"
)
AMOUNTS = words(
    "half quarter double triple twice thrice dozen dozens hundreds thousands millions billions trillion "
    "ii iii iv vi vii viii ix xi xii"
)
OPERATIONS = words("plus minus times divided multiplied modulo squared cubed")
MONTHS = aliases(
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug, "
    "september sep sept, october oct, november nov, december dec"
)
DAYS = words(
    "monday tuesday wednesday thursday friday saturday sunday today tomorrow yesterday tonight "
    "weekend weekday noon midnight"
)
# These make a date of the period that follows.
WHICH_PERIOD = words("last next this previous past coming")
PERIODS = words("minute hour day week month quarter year night morning afternoon evening")
CURRENCY_SIGNS = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen", "₹": "rupee"}
# Read this way only after a number or a preposition.
UNITS = aliases(
    "kilometer kilometre km, meter metre, centimeter centimetre cm, millimeter millimetre mm, mile mi, "
    "foot ft, kilogram kilo kg, gram g, milligram mg, microgram mcg, pound lb lbs, ounce oz, "
    "liter litre, milliliter millilitre ml, teaspoon tsp, tablespoon tbsp, second sec secs, "
    "minute min mins, hour hr hrs, year yr yrs, percent, dollar, euro, yen, rupee, celsius, fahrenheit, "
    "usd, eur, gbp, kb, mb, gb, tb"
)

FUNCTION_WORDS = frozenset().union(
    ARTICLES, AUXILIARIES, CONJUNCTIONS, RELATIVES, QUESTIONS, NEGATIONS, PREPOSITIONS, LINKS, PERSONS, OWNERS
) | words("this these those than there please")
# The lexicon lacks these, and they are no names.
UNLISTED = FUNCTION_WORDS | words(
    "something anything everything someone anyone everyone else though toward during via upon onto "
    "myself yourself itself ourselves themselves"
)
