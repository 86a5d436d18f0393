from askdx.tasks.evaluation import Evaluation
from tests.toy.task.data import read_points


def evaluate_model(model, request):
    request.check_not_training_data()
    points, labels = read_points(request.data)
    predicted = model.classify(points)
    lines = ({"id": index, "labels": [label]} for index, label in enumerate(predicted.tolist()))
    return Evaluation({"data": request.data, "accuracy": (predicted == labels).mean()}, lines)
