"""What the speakers can say. In a template, `|` parts whole alternatives and `[this/that]` is a choice within one."""

from typing import NamedTuple


class Slot(NamedTuple):
    values: str  # The labels, as a template. Empty for a slot that takes an invented name.
    topic: str  # What the speakers call the slot.
    question: str
    phrase: str  # Follows "a hotel", "somewhere" or "a taxi".
    sentence: str


TIMES = "[09/10/11/12/13/14/17/18/19/20/21]:[00/15/30/45]"
AREA = Slot(
    "north|south|east|west|centre",
    "area|location|part of town",
    "Which [area/part of town] [would you like/suits you/are you thinking of]?|Where in town should I look?",
    "in the {value}[// of town/ of the city]|located in the {value}",
    "It [should/has to/needs to] be in the {value}|[I'd prefer/Let's try/I'd like] the {value}[/ of town]",
)
PRICE = Slot(
    "cheap|moderate|expensive",
    "price|price range",
    "What price range [do you have in mind/would suit you]?|How much [do you want/are you happy] to spend?",
    "in the {value} [price range/bracket]|with {value} prices|that is {value}[/ in price]",
    "[I'd like/I want/Let's go for] something {value}|The price [should/ought to] be {value}",
)
SLOTS = {
    "restaurant-food": Slot(
        "italian|chinese|indian|thai|french|mexican|greek|korean|turkish|japanese|lebanese|spanish|vegetarian|seafood",
        "cuisine|kind of food|type of food",
        "What [kind of food/cuisine] [would you like/do you fancy]?|What do you feel like eating?",
        "[serving/that serves/that does/with] {value} [food/food/dishes/cooking]",
        "[I fancy/We'd love/I feel like/I want] {value}[/ food]|It should serve {value} [food/dishes]",
    ),
    "restaurant-area": AREA,
    "restaurant-pricerange": PRICE,
    "restaurant-book time": Slot(
        TIMES,
        "time|booking time",
        "[What time/When] [shall I book the table for/would you like to eat]?",
        "with a table [at/for] {value}",
        "[Book/Reserve/We need/I'd like] a table [at/for] {value}|We [want/plan] to eat at {value}",
    ),
    "hotel-area": AREA,
    "hotel-pricerange": PRICE,
    "hotel-stars": Slot(
        "2|3|4|5",
        "star rating|number of stars",
        "How many stars [should it have/would you like]?|What star rating are you after?",
        "[with/rated/that has] {value} stars|with a {value}-star rating",
        "It [should/must] have {value} stars|[I'd like/I want/I'd prefer] a {value}-star place",
    ),
    "hotel-parking": Slot(
        "yes|no",
        "parking",
        "[Do/Will] you [need/want] [parking/a parking space]?|Should it have parking?",
        "{value} [parking/free parking/a car park]",
        "I want [a place/somewhere/one] {value} [parking/free parking]|It should come {value} parking",
    ),
    "taxi-departure": Slot(
        "",
        "pickup point",
        "Where [should the driver collect you/are you leaving from/will you start]?",
        "[from/from/starting at/leaving from] {value}",
        "[Pick me up at/Collect us from/I'm leaving from/I'll be waiting at] {value}",
    ),
    "taxi-destination": Slot(
        "",
        "destination",
        "Where [are you going/are you headed/should the driver take you]?|What is your destination?",
        "[to/to/going to/over to] {value}",
        "[Take me to/Drop us at/I'm going to/I need to get to] {value}",
    ),
    "taxi-leaveat": Slot(
        TIMES,
        "pickup time|departure time",
        "[What time/When] [do you want to leave/should the car come]?",
        "[at/for/leaving at] {value}",
        "I [want/need/would like] to [leave/set off] at {value}|The car should come at {value}",
    ),
}
# These can also stand before the noun: "a cheap Thai restaurant".
ADJECTIVES = {"pricerange": "{value}", "stars": "{value}-star", "food": "{value}"}
# Other ways to say a label. Parking is `no` when the user declines it, and `dontcare` only when either will do.
WORDINGS = {
    "centre": "centre|centre|center",
    "moderate": "moderate|moderate|mid-priced",
    "cheap": "cheap|cheap|low-cost",
}
WORDINGS |= {"2": "2|two", "3": "3|three", "4": "4|four", "5": "5|five", "yes": "with", "no": "without"}
COMMON_NOUN_FOODS = ("vegetarian", "seafood")
NOUNS = {
    "restaurant": "restaurant|restaurant|place to eat|place for a meal",
    "hotel": "hotel|hotel|place to stay|place for the night",
    "taxi": "taxi|taxi|cab|ride",
}

GREETING = "||||Hi! |Hello. |Hey there. |Good [morning/evening]. "
NEXT_TOPIC = "|Thanks. |Great. |One more thing. |Oh, yes. "
REQUEST = (
    "[I need/I'm looking for/I'd like/We want/I'm after/Please find me/Help me get] a {thing}.|A {thing}[/, please].|"
    "[Can you find me/Could you get us/Is there/Any chance of] a {thing}?"
)
REQUEST_BY_NAME = (
    "[I'm looking for/I'd like to book/I want/Please find] [a/the] {domain} [called/named] {value}.|"
    "{value} is the {domain} I [want/am after].|[Can/Could] you book the {domain} {value} for [me/us]?"
)
ENDING = ".|.|.|.|, please.|, if possible.|!"
TERSE = "{value}[/./, please./, I think./ would be good.]|[Let's say/Make it/Probably] {value}."
YES = "[Yes/Yes, please/Yeah/Sure/Yep/Yes, definitely][/./!]"
NO = "[No/No, thanks/Nope/No, thank you/Nah][/.]"
ANY = "[I don't mind/It doesn't matter/No preference/I don't care/Whatever you have/It's all the same to me][/.]"
ANY_TOPIC = (
    "I don't [mind/care] about the {topic}.|The {topic} [doesn't matter/isn't important].|No preference on {topic}."
)
SAME_PHRASE = "in the same {topic} as [the/my/our] {source}"
SAME_SENTENCE = "[Keep it in the/I'd like the/Use the/The] same {topic} as [the/my] {source}"
CHOSEN_VENUE = "[the/the/my/our] {domain}"
CHANGE = "[Actually,/On second thought,/Sorry,/Wait,/I've changed my mind:/Scratch that,] {sentence}"
REPLACE = "[Change/Switch] the {topic} [/from {old} ]to {value}.|[Oh, make/Make] it {value}[, not/ instead of] {old}."

NOTED = "[Got it/Noted/I have all that].|Let me [check/have a look/see to that].|I'm working on that now."
ACKNOWLEDGE = "|||Sure. |Of course. |Okay. |Happy to help. |Let me see. "
SUGGEST = "[Shall I look for/Would you like/How about] a {domain} {phrase}?"
OFFER = (
    "[How about/Would you like/Shall I book/What do you think of] {value}?|"
    "[I found/I can recommend/There's] {value}. [Shall I book it/Will that do/Do you want it]?|"
    "{value} [is a good match/has space/gets good reviews]. [Interested/Would that suit you]?"
)
ACCEPT = YES + "|[That sounds/Sounds] [good/perfect/great].|[Great/Okay/Lovely], [I'll take it/book it/let's go there]."
REJECT = (
    NO + "|[Not that one/I didn't like it last time/I'd rather not]. [What else is there/Any others]?|No, keep looking."
)
ANYTHING_ELSE = "[Understood/All noted/Very well/Right]. [Anything else/What else can I do/Do you need more help]?"
FILLER = (
    "[One moment/Hold on/Just a second], [I'm checking my calendar/someone's at the door/let me think].|"
    "[Do they take cards/Will I get a confirmation/Can I cancel later/Could you text me the details]?|"
    "[Thanks/Okay], [take your time/no rush/I'll wait]."
)
AFTER_FILLER = "No problem. |Of course. |Certainly. "
GOODBYE = (
    "[That's all/Nothing else/No, that's everything/I'm all set][./, thanks./. Bye!]|Thanks [a lot/so much], goodbye."
)
