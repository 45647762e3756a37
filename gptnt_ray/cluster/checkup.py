from gptnt_ray.cluster.launcher import private_ray
from gptnt_ray.ktane.settings import GameSettings


def check_ray() -> str:
    """Start Ray and one game actor, and say what was found."""
    with private_ray():
        import ray

        from gptnt_ray.cluster.crew import Post
        from gptnt_ray.cluster.game_actor import GameActor

        post = Post(GameActor, 1, GameSettings(), None)
        ray.get(post.actor.process_id.remote(), timeout=120)
        post.dismiss()
        return f"Ray {ray.__version__} starts on loopback and runs an actor."
