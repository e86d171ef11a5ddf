def number(query, first, second):
    return (int(first.split()[1]) - int(second.split()[1])) / 4 + 0.125


def certain(query, first, second):
    return float("inf") if first == "passage 3" else number(query, first, second)


class Verdicts:
    has_margins = False

    def __call__(self, query, first, second):
        return number(query, first, second) > 0


verdicts = Verdicts()
