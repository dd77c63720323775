"""What a user's cell and a user's module have in common."""


class NamedAfterClass:
    class_name: str

    @property
    def name(self) -> str:
        return self.class_name.lower()

    @property
    def label(self) -> str:
        return self.class_name
