from hubbub_node.user import Algorithm
class Fixed(Algorithm):
    def on_period(self):
        self.estimate = (
