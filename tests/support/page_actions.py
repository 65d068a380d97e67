"""What a test does in the page of `readroom ui`."""


def row(page, name):
    return page.get_by_role("treeitem", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)
