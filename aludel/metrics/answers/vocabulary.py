"""The words that matter to reading an answer. Data only: in lower case, and without accents."""

from __future__ import annotations

# Scripts, as ranges for a character class.
WITH_PREFIXES = "\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3"  # Hebrew and Arabic join particles to both ends of a word.
WITH_SUFFIXES = "\uac00-\ud7af"  # Korean joins them to its end.

# English.
ARTICLES = {"the", "a", "an"}
NEGATIONS = {*"not never neither nor isnt arent wasnt werent hasnt havent cannot cant wont nicht 不".split()}
PREPOSITIONS = {"in", "at", "on", "from", "by", "to"}
AFTER_A_NEGATION = {*ARTICLES, *PREPOSITIONS, *"be been yet very that really currently considered".split(), *"\"'(-"}
PRONOUNS = {"i", "it", "its", "you", "we", "he", "she", "they", "there", "that", "this"}
NEGATING_PREFIXES = {"non", "un", "anti"}
YES_OR_NO = {"yes", "no", "true", "false"}
MONTHS = "january february march april may june july august september october november december".split()
SHORT_MONTHS = {month[:3]: month for month in MONTHS} | {"sept": "september"}
ABBREVIATIONS = {*"mr mrs ms dr prof st mt ft jr sr vs inc ltd co gen lt col sgt capt rev approx".split()}

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
CARDINALS = {word: value for value, word in enumerate(_SMALL.split())}
CARDINALS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
ORDINALS = {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
ORDINAL_ENDINGS = {"st", "nd", "rd", "th"}
SIGNS = {"minus", "negative"}
BEFORE_THE_PRONOUN_ONE = {"the", "this", "that", "which", "no", "any", "each", "every", "another", "good", "last"}

# By the number of zeros that each stands for.
SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
SCALES |= {"millions": 6, "millionen": 6, "millones": 6, "milhoes": 6, "milioni": 6, "万": 4, "亿": 8, "億": 8}

SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}  # Of money.

CURRENCIES = set("$€£¥₹")
BEFORE_A_NUMBER = {*"usd eur gbp chf inr rs v in of at on to into is was".split()}  # Digits after one are not its own.
SYNONYMS = {"percent": "%", "dollar": "$", "dollars": "$", "euro": "€", "euros": "€", "&": "and", "\u00d7": "*"}
LATEX = {"\\times": "*", "\\cdot": "*", "\\div": "÷", "\\pi": "π", "\\approx": "≈", "\\boxed": "\\boxed"}
LATEX |= {"\\pm": "±", "\\geq": "≥", "\\leq": "≤", "^\\circ": "°", "^{\\circ}": "°"}
OPERATORS = set("+*÷^/:")
RELATIONS = set("=≈<>≤≥≠")

# What opens a final answer, by language: the noun, then what may join it to the answer in place of a colon.
ANSWER_NOUNS = {
    "answer": ("is", "would be", "must be", "should be"),
    "antwort": ("ist", "lautet"),
    "reponse": ("est",),
    "respuesta": ("es",),
    "resposta": ("e",),
    "risposta": ("e",),
    "ответ": ("-", "—", "это"),
    "答案": ("是", "为", "為"),
    "答え": ("は",),
    "回答": ("は",),
    "正解": ("は",),
    "정답": (),
    "답": (),
    "정답은": ("",),
    "답은": ("",),
    "option": ("is", "would be"),
    "choice": ("is", "would be"),
}
ONLY_OF_CHOICES = {"option", "choice"}
FINAL = {"final", "finale", "endgultige", "окончательный", "итоговый", "终", "終", "的", "な", "최종"}
CORRECT = {"correct", "right", "best", "correcte", "correcta", "correta", "corretta", "richtig"}
DETERMINERS = {"the", "my", "our", "so", "thus", "therefore"}  # One precedes "answer is", unlike "this answer is".
HEDGES = {"therefore", "thus", "about", "approximately", "around", "roughly", "exactly", "quite", "very", "actually"}
NO_ANSWER = {
    *"simple clear obvious easy straightforward based as below above correct incorrect right wrong unclear".split(),
    *"helpful depends sure of".split(),
}
REFUSALS = {"none", "neither", "unknown", "not", "cannot"}
REASONS = {"because", "since"}
QUESTIONS = {"q", "question"}

# Around a choice's letter.
AND = {"and", "und", "et", "y", "и", "和", "と", ","}
OR = {"or", "oder", "ou", "o", "или", "或"}
SINGULAR_VERBS = {"is", "isnt", "was", "would", "seems", "fits", "matches", "ist", "est", "es"}
